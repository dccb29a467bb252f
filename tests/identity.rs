//! Staff keys with limits, and customers of an OpenID Connect provider.

use std::sync::Arc;

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use axum::Router;
use axum::routing::get;
use banyan_testkit::{Stub, customer_token, eventually, id_of, product_path, stock_path};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header, get_current_timestamp};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::server;

#[tokio::test]
async fn a_staff_key_opens_only_what_it_is_for_and_its_name_is_in_the_history() {
    let staff = json!({
        "picker": {"key": "picker-key", "modules": ["warehouse"]},
        "accounts": {"key": "accounts-key", "read_only": true},
        "support": {"key": "support-key"},
    });
    let shop = server().await.with(json!({"auth": {"staff": staff}})).started().await;
    shop.shelve("A", 100, 9).await;
    let order = shop.order(&[("A", 1)], "tok_ok").await.expect(201);

    shop.put(&stock_path("A"), json!({"on_hand": 8})).token("picker-key").await.expect(200);
    shop.get("/v1/orders").token("picker-key").await.expect(403);
    shop.delete(&product_path("A")).token("picker-key").await.expect(403);
    shop.get("/v1/payments").token("accounts-key").await.expect(200);
    shop.cancel(&order).token("accounts-key").await.expect(403);
    shop.cancel(&order).token("support-key").await.expect(200);

    let history = shop.all(&format!("/v1/orders/{}/history", id_of(&order))).await;
    let actors: Vec<_> = history.iter().filter_map(|entry| entry["by"].as_str()).collect();
    assert_eq!(actors, ["staff:admin", "staff:support"]);
    assert_eq!(shop.all(&format!("{}/adjustments", stock_path("A"))).await[0]["actor"], "staff:picker");
}

struct SigningKey(&'static str, EncodingKey);

impl SigningKey {
    fn new(id: &'static str) -> Self {
        let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
        Self(id, EncodingKey::from_ec_der(pair.to_pkcs8v1().unwrap().as_ref()))
    }

    fn public(&self) -> Value {
        let mut jwk = json!(Jwk::from_encoding_key(&self.1, Algorithm::ES256).unwrap());
        jwk["kid"] = self.0.into();
        jwk
    }

    /// A good token, but for `changes`, in which null removes a claim.
    fn sign(&self, changes: Value) -> String {
        let mut claims =
            json!({"sub": "c1", "iss": "https://id.example", "aud": "shop", "exp": get_current_timestamp() + 600});
        claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        let mut header = Header::new(Algorithm::ES256);
        header.kid = Some(self.0.to_owned());
        jsonwebtoken::encode(&header, &claims, &self.1).unwrap()
    }
}

#[tokio::test]
async fn a_providers_tokens_are_checked_against_its_keys_through_a_rotation_and_an_outage() {
    let (first, second) = (SigningKey::new("first"), SigningKey::new("second"));
    let published = Arc::new(Mutex::new(vec![json!({"kty": "not-yet-invented"}), first.public()]));
    let keys = Arc::clone(&published);
    let provider =
        Stub::serving(Router::new().route("/", get(async move || axum::Json(json!({"keys": *keys.lock()}))))).await;
    let auth =
        json!({"jwt_secret": null, "jwks_url": provider.url, "issuer": "https://id.example", "audience": "shop"});
    let shop = server().await.with(json!({"auth": auth})).started().await;
    let status = async |token: String| shop.get("/v1/orders").token(&token).await.status;

    assert_eq!(status(first.sign(json!({}))).await, 200);
    for changes in [
        json!({"iss": "https://other.example"}),
        json!({"iss": null}),
        json!({"aud": "another-app"}),
        json!({"aud": null}),
        json!({"exp": get_current_timestamp() - 60}),
    ] {
        assert_eq!(status(first.sign(changes.clone())).await, 401, "{changes}");
    }
    for forged in [SigningKey::new("first").sign(json!({})), second.sign(json!({})), customer_token("c1")] {
        assert_eq!(status(forged).await, 401);
    }

    published.lock().push(second.public());
    eventually("the new key is picked up", async || status(second.sign(json!({}))).await == 200).await;
    drop(provider);
    assert_eq!(status(first.sign(json!({}))).await, 200);
}
