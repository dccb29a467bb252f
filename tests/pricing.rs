//! Tax, shipping and discount codes.

use banyan_testkit::{Server, at_once, customer_token, order_body, product_path};
use futures_util::future::{join_all, select_all};
use serde_json::{Value, json};

use crate::orders::{in_both_layouts, pence, with};
use crate::{server, shop};

fn order_with(code: &str, token: &str) -> Value {
    with(order_body(&[("A", 1)], token), json!({"discount_code": code}))
}

async fn uses(shop: &Server, code: &str) -> Value {
    shop.get(&format!("/v1/orders/discounts/{code}")).await.expect(200)["uses"].take()
}

#[tokio::test]
async fn an_order_costs_what_its_quote_said_or_is_refused() {
    let settings = json!({"orders": {
        "tax": {"rates": [{"country": "GB", "percent": 20}, {"country": "GB", "class": "books", "percent": 5.5}]},
        "shipping": [
            {"method": "express", "currency": "GBP", "countries": ["GB"], "price": 500, "per_kg": 100},
            {"method": "standard", "currency": "GBP", "countries": ["GB", "IE"], "price": 395, "free_from": 5000},
        ],
    }});
    in_both_layouts(settings, async |shop| {
        shop.shelve("A", 999, 50).await;
        shop.shelve("B", 0, 50).await;
        let prices = json!([{"amount": 1000, "currency": "GBP"}]);
        let book = json!({"title": "Book", "prices": prices, "tax_class": "books", "weight_grams": 600});
        shop.put(&product_path("B"), book).await.expect(200);
        shop.put("/v1/orders/discounts/Five", json!({"amount": {"amount": 500, "currency": "GBP"}})).await.expect(201);

        let body = order_body(&[("A", 3), ("B", 2)], "tok_ok");
        let basket = json!({"currency": "GBP", "lines": body["lines"], "destination": {"country": "GB"}});
        let choices = json!({"discount_code": "fIVE", "shipping_method": "express"});
        let quote = shop.post("/v1/orders/quotes", with(basket.clone(), choices.clone())).anonymous().await.expect(200);
        let parts = ["subtotal", "discount", "shipping", "tax", "total"];
        assert_eq!(parts.map(|part| pence(&quote[part])), [4997, 500, 700, 679 + 99, 5975]);
        let shares = [(0, "discount"), (1, "discount"), (0, "tax"), (1, "tax")];
        assert_eq!(shares.map(|(line, share)| pence(&quote["lines"][line][share])), [300, 200, 539, 99]);
        assert_eq!(
            quote["shipping_options"][0],
            json!({"method": "standard", "price": {"amount": 395, "currency": "GBP"}})
        );

        let body = with(with(body, choices), json!({"expected_total": quote["total"]}));
        let place = |key| shop.place(body.clone()).header("idempotency-key", key);
        let order = place("first").await.expect(201);
        for part in parts.into_iter().chain(["lines", "discount_code", "shipping_method"]) {
            assert_eq!(order[part], quote[part], "{part}");
        }
        shop.shelve("A", 1000, 50).await;
        assert_eq!(place("second").await.expect(409)["field"], "expected_total");
        assert_eq!((place("first").await.ok(), uses(shop, "FIVE").await), (order, json!(1)));

        for unserved in [json!({"destination": {"country": "US"}}), json!({"shipping_method": "owl"})] {
            let reply = shop.post("/v1/orders/quotes", with(basket.clone(), unserved)).await;
            assert_eq!(reply.expect(422)["field"], "shipping_method");
        }
        assert_eq!(shop.balance(&[]).await["confirmed"], 1);
    })
    .await;
}

#[tokio::test]
async fn a_single_use_code_gives_one_discount_and_an_order_that_falls_through_gives_it_back() {
    let shop = shop().await;
    let replica = shop.replica().started().await;
    shop.shelve("A", 1000, 50).await;
    shop.put("/v1/orders/discounts/ONCE", json!({"percent": 10, "max_uses": 1})).await.expect(201);
    assert_eq!(shop.place(order_with("ONCE", "tok_declined")).await.expect(201)["status"], "rejected");

    let place = |server: &Server, key: usize| {
        server.place(order_with("ONCE", "tok_ok")).header("idempotency-key", &key.to_string())
    };
    let replies = at_once((0..20).map(|key| place([&shop, &replica][key % 2], key))).await;
    let (won, lost): (Vec<_>, Vec<_>) = (0..20).partition(|key| replies[*key].status == 201);
    assert!(lost.iter().all(|key| replies[*key].expect(422)["detail"] == "discount_code: is used up"));
    let order = replies[won[0]].json();
    assert_eq!((won.len(), pence(&order["total"]), uses(&shop, "once").await), (1, 900, json!(1)));
    assert_eq!(place(&shop, won[0]).await.ok(), order);

    shop.cancel(&order).await.expect(200);
    assert_eq!(place(&shop, lost[0]).await.expect(201)["status"], "confirmed");
    assert_eq!(shop.balance(&[]).await["confirmed"], 1);
}

#[tokio::test]
async fn a_code_is_good_only_on_its_terms() {
    let shop = shop().await;
    shop.shelve("A", 1000, 50).await;
    let path = "/v1/orders/discounts/X";
    for (terms, why) in [
        (json!({"percent": 5, "starts_at": "2999-01-01T00:00:00Z"}), "is not good yet"),
        (json!({"percent": 5, "ends_at": "2001-01-01T00:00:00Z"}), "has expired"),
        (json!({"amount": {"amount": 5, "currency": "EUR"}}), "is only for orders in EUR"),
        (json!({"percent": 5, "minimum_subtotal": {"amount": 1001, "currency": "GBP"}}), "10.01 GBP or more"),
    ] {
        shop.put(path, terms).await.ok();
        let refusal = shop.place(order_with("X", "tok_ok")).await.expect(422);
        assert!(refusal["detail"].as_str().unwrap().ends_with(why), "{refusal}");
    }
    for terms in [json!({}), json!({"percent": 101}), json!({"percent": 5, "amount": {"amount": 5, "currency": "GBP"}})]
    {
        assert_eq!(shop.put(path, terms).await.expect(422)["field"], "percent");
    }
    shop.put(path, json!({"amount": {"amount": 9999, "currency": "GBP"}})).await.expect(200);
    let free = shop.place(order_with("X", "tok_declined")).await.expect(201);
    assert_eq!((&free["status"], pence(&free["total"])), (&json!("confirmed"), 0));

    shop.get(path).token(&customer_token("c1")).await.expect(403);
    assert_eq!(shop.all("/v1/orders/discounts").await.len(), 1);
    shop.delete(path).await.expect(204);
    shop.place(order_with("X", "tok_ok")).await.expect(422);
    shop.cancel(&free).await.expect(200);
}

#[tokio::test]
async fn a_region_is_required_where_tax_depends_on_it() {
    let rates = json!([{"country": "US", "region": "CA", "percent": 10}]);
    let shop = server().await.with(json!({"orders": {"tax": {"rates": rates}}})).started().await;
    shop.shelve("A", 1000, 50).await;
    let order = |country: &str, region: Value| {
        let mut body = order_body(&[("A", 1)], "tok_ok");
        body["shipping_address"] = with(body["shipping_address"].take(), json!({"country": country, "region": region}));
        shop.place(body)
    };
    for blank in [Value::Null, json!(" ")] {
        assert_eq!(order("US", blank).await.expect(422)["field"], "shipping_address.region");
    }
    for (country, region, tax) in [("US", json!("ca"), 100), ("US", json!("OR"), 0), ("GB", Value::Null, 0)] {
        assert_eq!(pence(&order(country, region).await.expect(201)["tax"]), tax);
    }
    let basket = json!({"currency": "GBP", "lines": [{"sku": "A", "quantity": 1}], "destination": {"country": "US"}});
    assert_eq!(shop.post("/v1/orders/quotes", basket).await.expect(422)["field"], "destination.region");
}

#[tokio::test]
async fn quotes_cannot_fill_the_catalogs_queue() {
    let shop = shop().await;
    shop.shelve("A", 1000, 50).await;
    let basket = json!({"currency": "GBP", "lines": vec![json!({"sku": "A", "quantity": 1}); 10_000]});
    let quote = || shop.post("/v1/orders/quotes", basket.clone()).anonymous().into_future();
    let mut blocker = shop.database().connect().await;
    sqlx::raw_sql("BEGIN; LOCK catalog.products").execute(&mut blocker).await.unwrap();
    let (refused, _, waiting) = select_all([quote(), quote(), quote()]).await;
    assert_eq!(refused.expect(503)["detail"], "too many quotes are being priced; try again shortly");
    drop(blocker);
    assert!(join_all(waiting).await.iter().all(|reply| reply.status == 200));
    quote().await.expect(200);
}
