//! What a process costs to start and to keep.

use std::time::Duration;

use banyan_testkit::Client;
use tokio::time::{Instant, sleep};

use crate::lab::{Lab, peak_resident, resident};
use crate::report::Row;
use crate::shop::{Basket, CROWD, Shop};

const STARTS: usize = 5;

pub(super) async fn run(lab: &Lab) -> Vec<Row> {
    let mut shop = Shop::open(lab, Shop::USUAL_PRODUCTS).await;
    let (client, mut starts) = (Client::clone(&shop.server), Vec::new());
    for _ in 0..STARTS {
        shop.server.stop().await;
        let (ready, ()) = tokio::join!(time_to_ready(&client), shop.server.start());
        starts.push(ready);
    }
    starts.sort_unstable();

    sleep(Duration::from_secs(2)).await;
    let idle = resident(&shop.server);
    shop.sell(Basket::USUAL, CROWD, lab.duration()).await;
    let loaded = peak_resident(&shop.server);
    shop.close().await;
    vec![
        Row::new("Resident memory, idle", idle, "MB").at_most(30.0),
        Row::new("Resident memory, peak at full load", loaded, "MB").at_most(150.0),
        Row::new("Start to ready, median", starts[STARTS / 2].as_secs_f64() * 1e3, "ms").at_most(200.0),
    ]
}

/// `Server::start` looks too seldom to be timed itself.
async fn time_to_ready(client: &Client) -> Duration {
    let began = Instant::now();
    while client.get("/readyz").await.status != 200 {
        sleep(Duration::from_millis(2)).await;
    }
    began.elapsed()
}
