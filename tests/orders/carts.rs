//! Carts, and guests.

use banyan_testkit::{Call, Server, at_once, customer_token, eventually, id_of, order_body};
use serde_json::{Value, json};

use super::{in_both_layouts, pence, with};
use crate::{server, shop};

async fn new_cart(shop: &Server, token: &str) -> String {
    let reply = shop.post("/v1/orders/carts", json!({"currency": "GBP"})).token(token).await;
    reply.expect(201);
    reply.header("location").to_owned()
}

fn check_out(shop: &Server, cart: &str, key: &str, payment: &str) -> Call {
    let address = order_body(&[], "")["shipping_address"].take();
    let body = json!({"payment_token": payment, "shipping_address": address, "email": "ann@example.com"});
    shop.post(&format!("{cart}/checkout"), body).header("idempotency-key", key).header("prefer", "wait=60")
}

#[tokio::test]
async fn a_cart_is_edited_against_its_version_and_checked_out_once() {
    in_both_layouts(json!({}), async |shop| {
        shop.shelve("A", 100, 50).await;
        shop.shelve("B/1", 1, 50).await;
        let (ann, bob) = (customer_token("ann"), customer_token("bob"));
        let cart = new_cart(shop, &ann).await;
        let add = |sku| shop.post(&format!("{cart}/lines"), json!({"sku": sku, "quantity": 2})).token(&ann);
        check_out(shop, &cart, "empty", "tok_ok").token(&ann).await.expect(422);
        assert_eq!(add("nothing").await.expect(422)["field"], "sku");
        let racers = at_once((0..5).map(|_| add("A").header("if-match", "\"1\""))).await;
        assert_eq!(racers.iter().map(|it| it.status).filter(|status| *status != 412).collect::<Vec<_>>(), [200]);
        add("A").await.expect(200);
        add("B/1").await.expect(200);
        let line = format!("{cart}/lines/B%2F1");
        assert_eq!(shop.put(&line, json!({"quantity": 7})).token(&ann).await.ok()["lines"][1]["quantity"], 7);
        assert_eq!(shop.delete(&line).token(&ann).await.ok()["lines"], json!([{"sku": "A", "quantity": 4}]));
        for call in [shop.get(&cart), shop.delete(&cart), add("A"), check_out(shop, &cart, "k", "tok_ok")] {
            call.token(&bob).await.expect(404);
        }

        check_out(shop, &cart, "stale", "tok_ok").header("if-match", "\"2\"").token(&ann).await.expect(412);
        assert_eq!(check_out(shop, &cart, "bad", "tok_declined").token(&ann).await.expect(201)["status"], "rejected");
        let replies = at_once((0..10).map(|key| check_out(shop, &cart, &key.to_string(), "tok_ok").token(&ann))).await;
        let won: Vec<_> = (0..10).filter(|key| replies[*key].status != 409).collect();
        let order = replies[won[0]].expect(201);
        assert_eq!((won.len(), pence(&order["total"]), &order["customer_id"]), (1, 400, &json!("ann")));
        assert_eq!(check_out(shop, &cart, &won[0].to_string(), "tok_ok").token(&ann).await.ok(), order);
        add("A").await.expect(409);
        assert_eq!(shop.all("/v1/orders/carts?customer_id=ann").await[0]["order_id"], order["id"]);
        assert_eq!(shop.balance(&[]).await["confirmed"], 1);
    })
    .await;
}

#[tokio::test]
async fn a_key_gives_the_same_order_whatever_becomes_of_its_cart() {
    let (shop, ann) = (shop().await, customer_token("ann"));
    shop.shelve("A", 100, 50).await;
    let cart = new_cart(&shop, &ann).await;
    let line = format!("{cart}/lines/A");
    shop.put(&line, json!({"quantity": 1})).token(&ann).await.expect(200);
    let declined = |key| check_out(&shop, &cart, key, "tok_declined").token(&ann);
    let order = declined("k").await.expect(201);
    for (deleted, refusal) in [(&line, 422), (&cart, 404)] {
        shop.delete(deleted).token(&ann).await.ok();
        assert_eq!(declined("k").await.expect(201), order);
        declined("another").await.expect(refusal);
        check_out(&shop, &cart, "k", "tok_ok").token(&ann).await.expect(refusal);
    }
}

#[tokio::test]
async fn an_idle_cart_expires_and_is_dropped() {
    let mut shop = server().await.with(json!({"orders": {"cart_seconds": 1}})).started().await;
    let cart = new_cart(&shop, &customer_token("ann")).await;
    eventually("it expires", async || shop.get(&cart).await.status == 404).await;
    shop.kill();
    shop.start().await;
    eventually("it is dropped", async || shop.database().number("SELECT count(*) FROM orders.carts").await == 0).await;
}

#[tokio::test]
async fn a_guest_token_makes_one_cart_and_one_order_and_reads_nothing_else() {
    let mut shop = shop().await;
    shop.shelve("A", 100, 50).await;
    let body = with(order_body(&[("A", 1)], "tok_ok"), json!({"customer_id": null, "email": "bob@example.com"}));
    shop.post("/v1/orders/guests", json!({})).anonymous().await.expect(403);
    shop.place(body.clone()).token(&format!("guest_{}", "0".repeat(64))).await.expect(403);
    shop.configure(json!({"orders": {"guest_checkout": true}}));
    shop.kill();
    shop.start().await;
    let guest = async || {
        shop.post("/v1/orders/guests", json!({})).anonymous().await.expect(201)["token"].as_str().unwrap().to_owned()
    };
    let (ann, bob) = (guest().await, guest().await);

    let cart = new_cart(&shop, &ann).await;
    shop.post("/v1/orders/carts", json!({"currency": "GBP"})).token(&ann).await.expect(409);
    shop.put(&format!("{cart}/lines/A"), json!({"quantity": 1})).token(&ann).await.expect(200);
    let order = check_out(&shop, &cart, "k", "tok_ok").token(&ann).await.expect(201);
    shop.place(body.clone()).token(&ann).await.expect(409);

    let nameless = with(body.clone(), json!({"email": Value::Null}));
    assert_eq!(shop.place(nameless).token(&bob).await.expect(422)["field"], "email");
    let replies = at_once((0..5).map(|_| shop.place(body.clone()).token(&bob))).await;
    assert!(replies.iter().all(|reply| reply.ok()["id"] == replies[0].ok()["id"]));

    let path = format!("/v1/orders/{}", id_of(&order));
    assert_eq!(shop.get(&path).token(&ann).await.expect(200), order);
    shop.get(&path).token(&bob).await.expect(404);
    assert_eq!(shop.get("/v1/orders?email=ann@example.com").token(&bob).await.ok()["items"], json!([]));
    assert_eq!(shop.balance(&[]).await["confirmed"], 2);
}
