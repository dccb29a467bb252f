//! The routes and commands that no other group times, with a thousand orders and products and with a million.

use std::collections::BTreeMap;
use std::time::Instant;

use banyan_testkit::{Call, Server, id_of, product_path, stock_path};
use serde_json::{Value, json};

use super::storefront;
use crate::history::History;
use crate::lab::Lab;
use crate::report::Row;
use crate::shop::Shop;

const FEW: i64 = 1_000;
const ROUNDS: usize = 9;

/// What staff, buyers and the console's pages read. `{order}` is an old order.
const READS: [&str; 27] = [
    "/v1/catalog/products",
    "/v1/catalog/products?group=G100",
    "/v1/integrations/channels",
    "/v1/integrations/imports",
    "/v1/orders",
    "/v1/orders?status=pending",
    "/v1/orders?status=shipped",
    "/v1/orders?email=nobody@example.com",
    "/v1/orders?sku=S7",
    "/v1/orders?customer_id=c7&status=shipped",
    "/v1/orders/{order}/history",
    "/v1/orders/{order}/returns",
    "/v1/orders/carts?customer_id=c7",
    "/v1/orders/discounts",
    "/v1/orders/events/parked",
    "/v1/orders/events/readers",
    "/v1/orders/events/subscriptions",
    "/v1/orders/returns",
    "/v1/orders/sagas",
    "/v1/payments",
    "/v1/payments?order_id={order}",
    "/v1/warehouse/shipments",
    "/v1/warehouse/shipments?order_id={order}",
    "/v1/warehouse/stock",
    "/v1/warehouse/stock/S7/adjustments",
    "/v1/system/status",
    "/metrics",
];

/// Each reads all orders or all products, so it may take a thousand times as long.
const WHOLE_READS: [&str; 4] =
    ["/feeds/google.xml", "/sitemap.xml", "/v1/integrations/exports/orders", "/v1/integrations/exports/products"];

pub(super) async fn run(lab: &Lab) -> Vec<Row> {
    let (few, many) = (time_all(lab, FEW).await, time_all(lab, lab.million()).await);
    let row = |(what, took): (String, f64)| {
        let note = format!("{:.1} ms with {FEW}", few[&what]);
        Row::new(format!("`{what}`"), took, "ms").note(note)
    };
    many.into_iter().map(row).collect()
}

/// The median milliseconds of each.
async fn time_all(lab: &Lab, size: i64) -> BTreeMap<String, f64> {
    let mut shop = Shop::open(lab, Shop::USUAL_PRODUCTS).await;
    storefront::add_products(&shop.server, size).await;
    storefront::rebuild(&shop.server).await;
    let history = History::add(&mut shop, size).await;
    let (server, mut watch) = (&shop.server, Stopwatch::default());
    for round in 0..ROUNDS {
        for path in READS {
            watch.call(&format!("GET {path}"), server.get(&path.replace("{order}", &history.id(size / 2)))).await;
        }
        write(server, &mut watch, round).await;
    }
    for path in WHOLE_READS {
        let reply = watch.time(&format!("GET {path}"), server.get(path).into_future()).await;
        assert_eq!(reply.status, 200, "{path}");
    }
    for command in ["audit", "doctor", "migrate", "status"] {
        let output = watch.time(&format!("banyan {command}"), server.run(&[command])).await;
        assert!(output.status.success(), "{output:?}");
    }
    watch.medians()
}

/// One customer's whole story, with the staff work around it.
async fn write(shop: &Server, watch: &mut Stopwatch, round: usize) {
    let (customer, key) = (format!("buyer{round}"), round.to_string());
    let product = json!({"title": key, "prices": [{"amount": 100, "currency": "GBP"}]});
    watch.call("PUT /v1/catalog/products/{sku}", shop.put(&product_path("NEW"), product)).await;
    watch.call("PUT /v1/warehouse/stock/{sku}", shop.put(&stock_path("NEW"), json!({"on_hand": 100}))).await;
    let post = |path: &str, body| {
        shop.post(path, body).header("idempotency-key", &format!("{path} {key}")).header("prefer", "wait=10")
    };
    watch
        .call(
            "POST /v1/warehouse/stock/{sku}/adjustments",
            post("/v1/warehouse/stock/NEW/adjustments", json!({"delta": 1})),
        )
        .await;

    let lines = json!([{"sku": "NEW", "quantity": 2}]);
    watch.call("POST /v1/orders/quotes", post("/v1/orders/quotes", json!({"currency": "GBP", "lines": lines}))).await;
    let cart = watch
        .call("POST /v1/orders/carts", post("/v1/orders/carts", json!({"currency": "GBP", "customer_id": customer})))
        .await;
    let cart = format!("/v1/orders/carts/{}", id_of(&cart));
    watch.call("POST /v1/orders/carts/{id}/lines", post(&format!("{cart}/lines"), lines[0].clone())).await;
    let address = json!({"name": "A", "line1": "B", "city": "C", "country": "GB"});
    let checkout = post(&format!("{cart}/checkout"), json!({"payment_token": "tok_ok", "shipping_address": address}));
    let order = watch.call("POST /v1/orders/carts/{id}/checkout", checkout).await;
    watch.call("POST /v1/warehouse/shipments/{id}/ship", shop.dispatch(&order, "ship")).await;
    shop.order_becomes(&order, "shipped").await;

    let back = post(&format!("/v1/orders/{}/returns", id_of(&order)), json!({"lines": [{"line": 0, "quantity": 1}]}));
    let back = watch.call("POST /v1/orders/{id}/returns", back).await;
    for step in ["approve", "receive"] {
        let call = post(&format!("/v1/orders/returns/{}/{step}", id_of(&back)), json!({}));
        watch.call(&format!("POST /v1/orders/returns/{{id}}/{step}"), call).await;
    }
    let other = shop.order(&[("NEW", 1)], "tok_ok").await.expect(201);
    watch.call("POST /v1/orders/{id}/cancel", shop.cancel(&other)).await;
    watch.call("POST /v1/orders/erasures", post("/v1/orders/erasures", json!({"customer_id": customer}))).await;
}

#[derive(Default)]
struct Stopwatch(BTreeMap<String, Vec<f64>>);

impl Stopwatch {
    async fn time<T>(&mut self, what: &str, work: impl Future<Output = T>) -> T {
        let (began, outcome) = (Instant::now(), work.await);
        self.0.entry(what.to_owned()).or_default().push(began.elapsed().as_secs_f64() * 1e3);
        outcome
    }

    async fn call(&mut self, what: &str, call: Call) -> Value {
        let reply = self.time(what, call.into_future()).await;
        assert!((200..300).contains(&reply.status), "{what}: {reply:?}");
        serde_json::from_str(&reply.text).unwrap_or_default()
    }

    fn medians(self) -> BTreeMap<String, f64> {
        let median = |(what, mut times): (String, Vec<f64>)| {
            times.sort_by(f64::total_cmp);
            (what, times[times.len() / 2])
        };
        self.0.into_iter().map(median).collect()
    }
}
