//! Goods that come back, and the money that goes back for them.

use banyan_testkit::{Call, Server, at_once, customer_token, eventually, id_of, order_body};
use serde_json::{Value, json};

use crate::orders::{in_both_layouts, pence, shipped, with};
use crate::server;

pub(crate) fn units(line: usize, quantity: i64) -> Value {
    json!({"lines": [{"line": line, "quantity": quantity}]})
}

pub(crate) fn ask_back(shop: &Server, order: &Value, request: Value) -> Call {
    let key = uuid::Uuid::new_v4().to_string();
    shop.post(&format!("/v1/orders/{}/returns", id_of(order)), request).header("idempotency-key", &key)
}

pub(crate) fn act(shop: &Server, asked: &Value, action: &str, body: Value) -> Call {
    shop.post(&format!("/v1/orders/returns/{}/{action}", id_of(asked)), body)
}

pub(crate) async fn receive(shop: &Server, asked: &Value, receipt: Value) {
    act(shop, asked, "approve", json!({})).await.expect(200);
    act(shop, asked, "receive", receipt).await.expect(202);
}

/// Approves and receives a return, and waits for its refund.
pub(crate) async fn settle(shop: &Server, asked: &Value, receipt: Value) -> Value {
    receive(shop, asked, receipt).await;
    let read = async || shop.get(&format!("/v1/orders/returns/{}", id_of(asked))).await.expect(200);
    eventually("it is refunded", async || read().await["status"] == "refunded").await;
    read().await
}

/// By the order, and by its payment.
async fn refunded(shop: &Server, order: &Value) -> [i64; 2] {
    let payment = shop.all(&format!("/v1/payments?order_id={}", id_of(order))).await.remove(0);
    [shop.get(&format!("/v1/orders/{}", id_of(order))).await.json(), payment].map(|it| pence(&it["refunded"]))
}

#[tokio::test]
async fn refunds_unit_by_unit_add_up_to_what_was_paid_and_no_more() {
    let vat = json!({"included_in": ["GBP"], "rates": [{"country": "GB", "percent": 20}]});
    in_both_layouts(json!({"orders": {"tax": vat}}), async |shop| {
        shop.shelve("A", 2390, 10).await;
        shop.put("/v1/orders/discounts/QUARTER", json!({"percent": 25})).await.expect(201);
        let order = shipped(shop, with(order_body(&[("A", 10)], "tok_ok"), json!({"discount_code": "QUARTER"}))).await;
        assert_eq!((pence(&order["total"]), pence(&order["tax"])), (17925, 2988));

        let asked = at_once((0..11).map(|_| ask_back(shop, &order, units(0, 1)))).await;
        let (granted, refused): (Vec<_>, Vec<_>) = asked.iter().partition(|reply| reply.status == 201);
        assert_eq!((granted.len(), &refused[0].expect(422)["field"]), (10, &json!("lines[0].quantity")));
        for asked in granted {
            let amount = pence(&settle(shop, &asked.json(), json!({})).await["amount"]);
            assert!([1792, 1793].contains(&amount), "{amount}");
        }
        assert_eq!(refunded(shop, &order).await, [17925, 17925]);
        ask_back(shop, &order, units(0, 1)).await.expect(422);
        assert_eq!(shop.on_hand_and_reserved("A").await, (10, 0));
    })
    .await;
}

#[tokio::test]
async fn a_return_is_decided_by_staff_and_restocked_or_written_off() {
    let settings = json!({"orders": {
        "tax": {"rates": [{"country": "GB", "percent": 10}]},
        "shipping": [{"method": "post", "currency": "GBP", "price": 500}],
    }});
    let shop = server().await.with(settings).started().await;
    shop.shelve("A", 1000, 10).await;
    let (owner, stranger) = (customer_token("c1"), customer_token("c2"));
    let unsent = shop.order(&[("A", 1)], "tok_ok").await.expect(201);
    ask_back(&shop, &unsent, units(0, 1)).await.expect(409);
    let order = shipped(&shop, order_body(&[("A", 4)], "tok_ok")).await;
    ask_back(&shop, &order, units(0, 1)).token(&stranger).await.expect(404);
    assert_eq!(ask_back(&shop, &order, units(1, 1)).await.expect(422)["field"], "lines[0].line");

    let keyed = |quantity| ask_back(&shop, &order, units(0, quantity)).token(&owner).header("idempotency-key", "k");
    let unwanted = keyed(4).await.expect(201);
    assert_eq!(keyed(4).await.ok(), unwanted);
    keyed(3).await.expect(422);
    shop.get(&format!("/v1/orders/returns/{}", id_of(&unwanted))).token(&stranger).await.expect(404);
    act(&shop, &unwanted, "approve", json!({})).token(&owner).await.expect(403);
    act(&shop, &unwanted, "receive", json!({})).await.expect(409);
    assert_eq!(act(&shop, &unwanted, "refuse", json!({"answer": "Worn"})).await.expect(200)["answer"], "Worn");
    act(&shop, &unwanted, "approve", json!({})).await.expect(409);

    let receipt = |unfit| json!({"write_off": units(0, unfit)["lines"], "refund_shipping": true});
    let asked = ask_back(&shop, &order, units(0, 3)).await.expect(201);
    act(&shop, &asked, "approve", json!({})).await.expect(200);
    act(&shop, &asked, "receive", receipt(4)).await.expect(422);
    let done = settle(&shop, &asked, receipt(1)).await;
    assert_eq!((pence(&done["amount"]), pence(&done["shipping"])), (3850, 550));
    assert_eq!(settle(&shop, &asked, json!({})).await, done);
    act(&shop, &asked, "refuse", json!({})).await.expect(409);
    let last = settle(&shop, &ask_back(&shop, &order, units(0, 1)).await.expect(201), receipt(1)).await;
    assert_eq!((pence(&last["amount"]), refunded(&shop, &order).await), (1100, [4950, 4950]));

    assert_eq!(shop.on_hand_and_reserved("A").await, (8, 1));
    assert_eq!(shop.all("/v1/orders/returns?status=refunded").await, [last, done]);
    assert!(shop.history(&order).await.ends_with("return_requested return_approved return_received return_refunded"));
    shop.balance(&[]).await;
}

#[tokio::test]
async fn a_return_that_would_exceed_the_charge_waits_for_staff() {
    let shop = server().await.started().await;
    shop.shelve("A", 1000, 10).await;
    let order = shipped(&shop, order_body(&[("A", 1)], "tok_ok")).await;
    let goodwill = json!({"amount": {"amount": 1, "currency": "GBP"}});
    shop.post(&format!("/v1/payments/{}/refunds", id_of(&order)), goodwill).header("idempotency-key", "k").await.ok();
    let asked = ask_back(&shop, &order, units(0, 1)).await.expect(201);
    receive(&shop, &asked, json!({})).await;
    eventually("it is stuck", async || shop.history(&order).await.ends_with("stuck")).await;
    act(&shop, &asked, "retry", json!({})).await.expect(202);
    eventually("it is stuck again", async || shop.history(&order).await.ends_with("retried stuck")).await;

    let saga = shop.all("/v1/orders/sagas").await.remove(0);
    assert_eq!([&saga["return_id"], &saga["step"], &saga["due_at"]], [&asked["id"], &json!("refund"), &Value::Null]);
    let gauge = r#"banyan_sagas_stuck{saga="return"} 1"#;
    eventually("it is counted", async || shop.get("/metrics").await.text.contains(gauge)).await;
    act(&shop, &asked, "refuse", json!({})).await.expect(200);
    assert!(shop.all("/v1/orders/sagas").await.is_empty());
    assert_eq!(refunded(&shop, &order).await, [0, 1]);
    assert_eq!(ask_back(&shop, &order, units(0, 1)).await.expect(422)["field"], "lines[0].quantity");
    assert_eq!(shop.on_hand_and_reserved("A").await, (10, 0));
}
