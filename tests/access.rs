//! Who may do what.

use banyan_testkit::{ADMIN_KEY, JWT_SECRET, SERVICE_TOKEN, at_once, customer_token, id_of};
use jsonwebtoken::{Algorithm, EncodingKey, Header, get_current_timestamp};
use serde_json::{Value, json};

use crate::{server, shop};

/// Who the document says may use an operation. Its snapshot brings any change to that into review.
fn is_named(operation: &Value, who: &str) -> bool {
    let requirements = operation["security"].as_array().unwrap();
    requirements.iter().any(|requirement| *requirement == json!({}) || requirement.get(who).is_some())
}

#[tokio::test]
async fn every_operation_is_closed_to_all_but_those_who_are_named() {
    let shop = server().await.with(json!({"orders": {"guest_checkout": true}})).started().await;
    let (document, customer) = (shop.get("/openapi.json").await.expect(200), customer_token("c1"));
    let paths = document["paths"].as_object().unwrap();
    assert!(paths.contains_key("/v1/orders"));
    for (path, operations) in paths {
        for (method, operation) in operations.as_object().unwrap() {
            let call = || shop.call(method.to_uppercase().parse().unwrap(), &path.replace(['{', '}'], ""));
            for (who, call, refusal) in [
                ("nobody", call().anonymous(), 401),
                ("customer", call().token(&customer), 403),
                ("staff", call(), 403),
                ("service", call().token(SERVICE_TOKEN), 403),
            ] {
                let refused = Some(call.await.status).filter(|status| [401, 403].contains(status));
                let due = (!is_named(operation, who)).then_some(refusal);
                assert_eq!(refused, due, "{method} {path} as {who}");
            }
        }
    }
}

#[tokio::test]
async fn only_a_current_token_signed_with_the_secret_is_a_customer_and_none_is_logged() {
    let mut shop = server().await;
    shop.env.push(("RUST_LOG".to_owned(), "debug".to_owned()));
    shop.start().await;
    let sign = |algorithm, secret: &str, claims| {
        let key = EncodingKey::from_secret(secret.as_bytes()).unwrap();
        jsonwebtoken::encode(&Header::new(algorithm), &claims, &key).unwrap()
    };
    let (now, good) = (get_current_timestamp(), customer_token("c1"));
    let current = || json!({"sub": "c1", "exp": now + 3600});
    let bad = [
        sign(Algorithm::HS256, JWT_SECRET, json!({"sub": "c1", "exp": now - 2})),
        sign(Algorithm::HS256, JWT_SECRET, json!({"sub": "c1"})),
        sign(Algorithm::HS256, JWT_SECRET, json!({"exp": now + 3600})),
        sign(Algorithm::HS256, JWT_SECRET, json!({"sub": "c1", "exp": now + 7200, "nbf": now + 3600})),
        sign(Algorithm::HS256, "another-secret-0123456789abcdef-0123", current()),
        // The header is {"alg":"none"}.
        format!("eyJhbGciOiJub25lIn0.{}.", good.split('.').nth(1).unwrap()),
        format!("{ADMIN_KEY}x"),
        JWT_SECRET.to_owned(),
    ];
    shop.get("/v1/orders").token(&sign(Algorithm::HS256, JWT_SECRET, current())).await.expect(200);
    for token in &bad {
        let reply = shop.get("/v1/orders").token(token).await;
        assert_eq!((reply.status, reply.header("www-authenticate")), (401, "Bearer"), "{token}");
    }
    shop.get("/v1/orders").token(&good).await.expect(200);
    shop.post("/internal/catalog/offers", json!([])).token(SERVICE_TOKEN).await.expect(200);
    let log = shop.log();
    for secret in bad.iter().map(String::as_str).chain([&good, ADMIN_KEY, SERVICE_TOKEN]) {
        assert!(!log.contains(secret), "{secret} is in the log");
    }
}

#[tokio::test]
async fn a_customer_reaches_only_their_own_orders() {
    let shop = shop().await;
    shop.shelve("A", 255, 5).await;
    let (owner, other) = (customer_token("c1"), customer_token("c2"));
    let order = shop.order(&[("A", 1)], "tok_ok").token(&owner).await.expect(201);
    assert_eq!(shop.order(&[("A", 1)], "tok_ok").token(&other).await.expect(422)["field"], "customer_id");
    for (token, status, listed) in [(&other, 404, json!([])), (&owner, 200, json!([order]))] {
        assert_eq!(shop.get("/v1/orders?customer_id=c1").token(token).await.expect(200)["items"], listed);
        shop.get(&format!("/v1/orders/{}", id_of(&order))).token(token).await.expect(status);
        shop.get(&format!("/v1/orders/{}/history", id_of(&order))).token(token).await.expect(status);
        shop.cancel(&order).token(token).await.expect(status);
    }
}

#[tokio::test]
async fn the_rate_limit_slows_one_caller_and_nobody_else() {
    let shop = server().await.with(json!({"limits": {"requests_per_second": 1}})).started().await;
    let path = "/v1/catalog/products";
    let hasty = customer_token("hasty");
    for (call, is_limited) in [
        (&(|| shop.get(path).token(&hasty)) as &dyn Fn() -> _, true),
        (&|| shop.get(path).anonymous(), true),
        (&|| shop.get(path), false),
        (&|| shop.get("/healthz").anonymous(), false),
    ] {
        let replies = at_once((0..30).map(|_| call())).await;
        assert!(replies.iter().any(|reply| reply.status == 200));
        let refusal = replies.iter().find(|reply| reply.status != 200).map(|it| (it.status, it.header("retry-after")));
        assert_eq!(refusal, is_limited.then_some((429, "1")));
    }
    shop.get(path).token(&customer_token("patient")).await.expect(200);
}
