//! How fast a file is imported, and how much of checkout's rate that leaves.

use std::fmt::Write;
use std::time::{Duration, Instant};

use banyan_testkit::Server;
use reqwest::Method;
use serde_json::Value;

use crate::lab::{Lab, peak_resident};
use crate::report::Row;
use crate::shop::{Basket, CROWD, Shop};

pub(crate) async fn run(lab: &Lab) -> Vec<Row> {
    let rows = 10_000 * lab.seconds.pow(2).min(100);
    let mut file = "sku,title,description,brand,category,price,stock\n".to_owned();
    for n in 0..rows {
        let (brand, category, pounds, pence) = (n % 200, n % 50, n % 300, n % 100);
        writeln!(file, "I{n:07},Item {n},\"Well made, and light\",Brand {brand},Kind {category},{pounds}.{pence:02},9")
            .unwrap();
    }

    let server = lab.server().await;
    let first = rate(&server, &file, rows, "created").await;
    let (memory, again) = (peak_resident(&server), rate(&server, &file, rows, "unchanged").await);
    drop(server);

    let shop = Shop::open(lab, Shop::USUAL_PRODUCTS).await;
    let alone = shop.sell(Basket::USUAL, CROWD, lab.duration()).await.rate();
    let import = start(&shop.server, &file).await;
    let before = progress(&shop.server, &import, |import| import["done_rows"] != 0).await;
    let during = shop.sell(Basket::USUAL, CROWD, lab.duration()).await.rate();
    let after = shop.server.post(&format!("{import}/cancel"), serde_json::json!({})).await.expect(200);
    assert_eq!(after["status"], "cancelled", "the import must outlast the load");
    let imported = after["done_rows"].as_f64().unwrap() - before["done_rows"].as_f64().unwrap();
    shop.close().await;

    vec![
        Row::new("Import of new products with stock", first, "rows/s").at_least(20_000.0).note(format!("{rows} rows")),
        Row::new("The same import again", again, "rows/s"),
        Row::new("Peak memory in an import", memory, "MB"),
        Row::ratio("Checkouts during an import", during, alone).at_least(0.5),
        Row::new("Import during checkouts", imported / f64::from(lab.seconds), "rows/s"),
    ]
}

/// From the start of the upload to the last row.
async fn rate(server: &Server, file: &str, rows: u32, outcome: &str) -> f64 {
    let began = Instant::now();
    let done = progress(server, &start(server, file).await, |import| import["status"] == "done").await;
    assert_eq!(done["counts"][outcome], rows);
    f64::from(rows) / began.elapsed().as_secs_f64()
}

async fn start(server: &Server, file: &str) -> String {
    let accepted = server.call(Method::POST, "/v1/integrations/imports?currency=GBP").body(file.to_owned()).await;
    accepted.expect(202);
    accepted.header("location").to_owned()
}

async fn progress(server: &Server, path: &str, is_far_enough: impl Fn(&Value) -> bool) -> Value {
    loop {
        let import = server.get(path).await.expect(200);
        if is_far_enough(&import) {
            return import;
        }
        assert!(import["status"] == "queued" || import["status"] == "running", "{import}");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}
