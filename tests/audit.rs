//! `banyan audit`, on books that are whole and on books that have been damaged.

use std::sync::Arc;

use banyan_testkit::{Database, SplitShop, id_of};

use crate::{BANYAN, shop};

#[tokio::test]
async fn a_busy_shop_with_a_remote_module_is_clean_and_one_that_cannot_be_read_is_unknown() {
    let mut shop = SplitShop::open(BANYAN, Arc::new(Database::new().await)).await;
    let traffic = shop.traffic();
    // More than a page.
    traffic.flows(1_100).await;
    let audit = shop.monolith.run(&["audit"]).await;
    assert_eq!(audit.status.code(), Some(0), "{audit:?}");
    traffic.stop().await;

    shop.payments.kill();
    let audit = shop.monolith.run(&["audit"]).await;
    assert_eq!(audit.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&audit.stderr).contains("payments"), "{audit:?}");
}

#[tokio::test]
async fn each_damaged_order_is_named_and_no_other() {
    let shop = shop().await;
    shop.shelve("A", 100, 100).await;
    shop.shelve("B", 100, 100).await;
    let mut expected = Vec::new();
    for (token, damage, finding) in [
        (
            "tok_ok",
            "DELETE FROM payments.payments WHERE order_id = $",
            "it is confirmed, but it has no payment for its 2.00 GBP",
        ),
        (
            "tok_ok",
            "UPDATE payments.payments SET captured = 150 WHERE order_id = $",
            "1.50 GBP was taken where 2.00 GBP is due",
        ),
        ("tok_ok", "UPDATE payments.payments SET refunded = 50 WHERE order_id = $", "0.50 GBP was given back"),
        (
            "tok_declined",
            "UPDATE payments.payments SET captured = 200 WHERE order_id = $",
            "it is rejected, but 2.00 GBP was taken",
        ),
        ("tok_ok", "DELETE FROM warehouse.shipments WHERE order_id = $", "it has no shipment"),
        (
            "tok_ok",
            "UPDATE warehouse.shipments SET status = 'cancelled' WHERE order_id = $",
            "its shipment is cancelled",
        ),
        (
            "tok_ok",
            "UPDATE warehouse.reservations SET status = 'released' WHERE order_id = $",
            r#"has 0 of "A" for it where 2 are due"#,
        ),
        (
            "tok_ok",
            "DELETE FROM orders.order_states WHERE id = $; DELETE FROM orders.orders WHERE id = $",
            "there is no such order",
        ),
    ] {
        shop.order(&[("B", 1)], token).await.expect(201);
        let order = shop.order(&[("A", 2)], token).await.expect(201);
        shop.database().sql(&damage.replace('$', &format!("'{}'", id_of(&order)))).await;
        expected.push((format!("Order {}", id_of(&order)), finding));
    }
    expected.push((r#"SKU "A""#.to_owned(), "14 are reserved, but orders hold 12"));

    let audit = shop.run(&["audit"]).await;
    let report = String::from_utf8(audit.stdout).unwrap();
    assert_eq!((audit.status.code(), report.lines().count()), (Some(1), expected.len() + 1), "{report}");
    for (line, (subject, finding)) in report.lines().zip(expected) {
        assert!(line.starts_with(&subject) && line.contains(finding), "{line}\nshould be about {subject}: {finding}");
    }
}
