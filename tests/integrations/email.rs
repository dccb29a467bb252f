use std::fs;
use std::process::Stdio;

use banyan_testkit::{eventually, free_port, id_of, installed, order_body};
use serde_json::json;
use tokio::process::Command;

use super::{logged, subscribed};
use crate::server;

#[tokio::test]
async fn a_buyer_hears_of_confirmation_shipping_and_refund() {
    let Some(aiosmtpd) = installed("aiosmtpd") else { return };
    let address = format!("127.0.0.1:{}", free_port());
    let email = json!({"smtp_url": format!("smtp://{address}"), "from": "Shop <shop@example.com>", "templates": "own"});
    let mut shop = server().await.with(json!({"integrations": {"email": email, "first_retry_seconds": 0.05}}));
    let (own, maildir) = (shop.folder().join("own"), shop.folder().join("maildir"));
    fs::create_dir(&own).unwrap();
    fs::write(own.join("shipping.txt"), "For {{ order.shipping_address.name }}\nTrack {{ tracking_number }}").unwrap();
    fs::write(own.join("shipping.html"), "<p>{{ order.shipping_address.name }}</p>").unwrap();
    shop.start().await;
    subscribed(&shop, 3).await;

    shop.shelve("A", 1250, 10).await;
    let mut body = order_body(&[("A", 2)], "tok_ok");
    shop.place(body.clone()).await.expect(201);
    body["email"] = json!("buyer@example.com");
    body["shipping_address"]["name"] = json!("<b>{{ 6*7 }}\r\nBcc: x@example.com");
    let (kept, cancelled) = (shop.place(body.clone()).await.expect(201), shop.place(body).await.expect(201));
    logged(&shop, "email", "skipped", 1).await;
    logged(&shop, "email", "pending", 2).await;

    // The mail server comes up only now, and nothing is lost.
    let mut smtp = Command::new(aiosmtpd);
    smtp.args(["--nosetuid", "--listen", &address, "--class", "aiosmtpd.handlers.Mailbox"]).arg(&maildir);
    let _smtp = smtp.stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    eventually("it listens", async || tokio::net::TcpStream::connect(&address).await.is_ok()).await;
    shop.post(&format!("/v1/warehouse/shipments/{}/ship", id_of(&kept)), json!({"tracking_number": "TN1"})).await.ok();
    shop.cancel(&cancelled).await.ok();
    logged(&shop, "email", "delivered", 4).await;

    let read = |file: std::io::Result<fs::DirEntry>| fs::read_to_string(file.unwrap().path()).unwrap();
    let mails: Vec<_> = fs::read_dir(maildir.join("new")).unwrap().map(read).collect();
    for mail in &mails {
        let (head, _) = mail.split_once("\n\n").unwrap();
        assert!(head.contains("X-RcptTo: buyer@example.com") && !head.contains("\nBcc:"), "{head}");
    }
    let count = |parts: &[&str]| mails.iter().filter(|mail| parts.iter().all(|part| mail.contains(part))).count();
    let subject = format!("Subject: Order {} is confirmed", kept["number"].as_str().unwrap());
    assert_eq!(count(&[&subject, "2 x Product A, at 12.50 GBP", "Total: 25.00 GBP"]), 1, "{mails:#?}");
    assert_eq!(count(&["Subject: For <b>{{ 6*7 }}", "Track TN1", "<p>&lt;b&gt;{{ 6*7 }}"]), 1, "{mails:#?}");
    assert_eq!(count(&["We have refunded 25.00 GBP"]), 1, "{mails:#?}");
}
