//! The storefront with a million products: its fill, its pages, and how soon a change shows.

use std::cell::Cell;
use std::io::Write;
use std::time::Duration;

use banyan_testkit::{Server, product_path};
use fastrand::Rng;
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::lab::Lab;
use crate::load::{self, Get, Pace, Script};
use crate::report::Row;
use crate::shop::CROWD;

const PRODUCTS: &str = "/v1/storefront/products";
const SUBSCRIPTIONS: &str = "/v1/storefront/events/subscriptions";
const LONGEST: Duration = Duration::from_secs(900);

type Query = fn(&mut Rng) -> String;

const PAGES: [(&str, Query); 6] = [
    ("a brand", |dice| format!("brand=b{}", dice.u32(..1000))),
    ("a category by price, grouped, with counts", |dice| {
        format!("category=c{}&currency=GBP&sort=-price&grouped=true&counts=true", dice.u32(..100))
    }),
    ("a brand in a category and a price range, with counts", |dice| {
        let (brand, category, min) = (dice.u32(..1000), dice.u32(..100), dice.u32(..40_000));
        format!(
            "brand=b{brand}&category=c{category}&currency=GBP&min_price={min}&max_price={}&counts=true",
            min + 9_000
        )
    }),
    ("a search for a rare word, with counts", |dice| format!("q=rare{}&counts=true", dice.u32(..5000))),
    ("a search for a word in 1 of 150 titles", |dice| format!("q=kind{}", dice.u32(..150))),
    ("a search for a word in 1 of 20 titles, with counts", |dice| format!("q=common{}&counts=true", dice.u32(..20))),
];

pub(super) async fn run(lab: &Lab) -> Vec<Row> {
    let (server, products) = (lab.server().await, lab.million());
    add_products(&server, products).await;
    let mut rows = Vec::new();
    for what in ["Filling the storefront with", "Rebuilding it in place with"] {
        let began = Instant::now();
        rebuild(&server).await;
        rows.push(Row::new(format!("{what} {products} products"), began.elapsed().as_secs_f64(), "s").at_most(120.0));
    }
    assert_eq!(server.get(&format!("{PRODUCTS}?counts=true")).await.json()["counts"]["total"]["count"], products);
    server.database().sql("VACUUM ANALYZE").await;

    let uncached = async |what: &str, query: &dyn Fn(&mut Rng) -> String| {
        let script = Uncached { query, sent: Cell::new(fastrand::u64(..u64::MAX / 2)) };
        let outcome = load::run(server.url(), &script, Pace::Closed(1), lab.duration() / 2).await;
        Row::new(format!("Uncached page, p99: {what}"), outcome.milliseconds(99), "ms")
            .at_most(20.0)
            .note(outcome.spread())
    };
    for (what, query) in PAGES {
        rows.push(uncached(what, &query).await);
    }
    // A cursor is a place in the sort, so one from a narrow listing leads deep into the whole.
    let dear = server.get(&format!("{PRODUCTS}?currency=GBP&sort=price&min_price=45000&limit=1")).await.expect(200);
    for (what, cursor) in
        [("the first by price", ""), ("nine tenths deep by price", dear["next_cursor"].as_str().unwrap())]
    {
        rows.push(uncached(what, &|_| format!("currency=GBP&sort=price&cursor={cursor}")).await);
        rows.push(
            uncached(&format!("{what}, grouped"), &|_| format!("currency=GBP&sort=price&grouped=true&cursor={cursor}"))
                .await,
        );
    }

    let rate =
        async |path: &str| load::run(server.url(), &Get(vec![path.to_owned()]), CROWD, lab.duration()).await.rate();
    let (page, health) = (rate(&format!("{PRODUCTS}?category=c1&limit=20")).await, rate("/healthz").await);
    rows.push(Row::ratio("Cached page of 20 products, against `/healthz`", page, health).at_least(0.7));
    rows.push(change_shows(&server, 10 * lab.seconds).await);
    rows
}

/// Variants come in fours, at unrelated prices, which is the hardest case for grouping.
/// There are 1,000 brands, some far larger than others, and 100 categories.
pub(super) async fn add_products(server: &Server, products: i64) {
    rebuilt(server).await;
    let any = |salt: u32, of: u32| format!("(abs(hashint8(n / 4 * 10 + {salt})::bigint) % {of})");
    let title = format!("'Rare' || {} || ' kind' || {} || ' common' || {}", any(0, 5000), any(1, 150), any(2, 20));
    let (brand, category) = (format!("{} * {} / 1000", any(3, 1000), any(4, 1000)), any(5, 100));
    let catalog = format!(
        "INSERT INTO catalog.products (sku, version, active, deleted, title, prices, brand, category, variant_group,
                                       variant_options, description)
         SELECT 'S' || lpad(n::text, 7, '0'), 1, true, false, {title},
                json_build_array(json_build_object('amount', 100 + abs(hashint4(n) % 50000), 'currency', 'GBP')),
                'b' || {brand}, 'c' || {category}, 'G' || n / 4, json_build_object('size', (n % 4)::text),
                'Made to last, and sent in plain paper.'
         FROM generate_series(1, {products}) AS n;
         INSERT INTO warehouse.stock (sku, on_hand, reserved, version) SELECT sku, 10, 0, 1 FROM catalog.products
         ON CONFLICT DO NOTHING;
         ANALYZE catalog.products, warehouse.stock"
    );
    server.database().sql(&catalog).await;
}

pub(super) async fn rebuild(server: &Server) {
    for copy in ["products", "stock"] {
        server.post(&format!("{SUBSCRIPTIONS}/storefront.{copy}/rebuild"), json!({})).await.expect(202);
    }
    rebuilt(server).await;
}

async fn rebuilt(server: &Server) {
    let began = Instant::now();
    while server.all(SUBSCRIPTIONS).await.iter().any(|subscription| subscription["rebuilding"] == true) {
        assert!(began.elapsed() < LONGEST, "the rebuild did not end");
        sleep(Duration::from_millis(200)).await;
    }
}

/// From the catalog's answer to an edit until a page that was cached shows it.
async fn change_shows(server: &Server, edits: u32) -> Row {
    let mut delays = Vec::new();
    for amount in 1..=edits {
        let prices = json!([{"amount": amount, "currency": "GBP"}]);
        server.put(&product_path("S0000001"), json!({"title": "Edited", "prices": prices})).await.ok();
        let began = Instant::now();
        while server.get(&format!("{PRODUCTS}/S0000001")).await.expect(200)["prices"] != prices {
            assert!(began.elapsed() < LONGEST, "the change did not show");
            sleep(Duration::from_millis(1)).await;
        }
        delays.push(began.elapsed().as_secs_f64() * 1e3);
    }
    delays.sort_by(f64::total_cmp);
    let median = format!("median {:.1} ms", delays[delays.len() / 2]);
    Row::new(format!("A change shows, slowest of {edits}"), delays[delays.len() - 1], "ms").at_most(50.0).note(median)
}

/// Each request has an address of its own, so none is answered from the cache.
struct Uncached<'a> {
    query: &'a dyn Fn(&mut Rng) -> String,
    sent: Cell<u64>,
}

impl Script for Uncached<'_> {
    fn request(&self, dice: &mut Rng, out: &mut Vec<u8>) {
        let (query, unique) = ((self.query)(dice), self.sent.replace(self.sent.get() + 1));
        write!(out, "GET {PRODUCTS}?{query}&unique={unique} HTTP/1.1\r\nhost: bench\r\n\r\n").unwrap();
    }
}
