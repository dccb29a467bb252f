//! Requests as a client sends them. They go as the admin unless told otherwise.

use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{StreamExt, stream};
use jsonwebtoken::{EncodingKey, Header, get_current_timestamp};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;
use reqwest::header::{HeaderMap, HeaderName};
use serde_json::{Value, json};

use crate::{ADMIN_KEY, JWT_SECRET, eventually};

pub fn customer_token(customer: &str) -> String {
    let claims = json!({"sub": customer, "exp": get_current_timestamp() + 3600});
    jsonwebtoken::encode(&Header::default(), &claims, &EncodingKey::from_secret(JWT_SECRET.as_bytes()).unwrap())
        .unwrap()
}

pub fn product_path(sku: &str) -> String {
    format!("/v1/catalog/products/{}", utf8_percent_encode(sku, NON_ALPHANUMERIC))
}

pub fn stock_path(sku: &str) -> String {
    format!("/v1/warehouse/stock/{}", utf8_percent_encode(sku, NON_ALPHANUMERIC))
}

/// An order in GBP for the customer `c1`.
pub fn order_body(lines: &[(&str, i64)], token: &str) -> Value {
    let lines: Vec<_> = lines.iter().map(|(sku, quantity)| json!({"sku": sku, "quantity": quantity})).collect();
    let address =
        json!({"name": "A. Buyer", "line1": "1 High St", "city": "Leeds", "postal_code": "LS1 1AA", "country": "GB"});
    json!({"customer_id": "c1", "currency": "GBP", "lines": lines, "payment_token": token, "shipping_address": address})
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    url: String,
}

impl Client {
    pub fn new(url: &str) -> Self {
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(Duration::from_secs(90));
        Self { http: http.redirect(reqwest::redirect::Policy::none()).build().unwrap(), url: url.to_owned() }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn call(&self, method: Method, path: &str) -> Call {
        let request = self.http.request(method, format!("{}{path}", self.url));
        Call { request, headers: HeaderMap::new() }.token(ADMIN_KEY)
    }

    pub fn get(&self, path: &str) -> Call {
        self.call(Method::GET, path)
    }

    pub fn put(&self, path: &str, body: Value) -> Call {
        self.call(Method::PUT, path).json(&body)
    }

    pub fn post(&self, path: &str, body: Value) -> Call {
        self.call(Method::POST, path).json(&body)
    }

    pub fn delete(&self, path: &str) -> Call {
        self.call(Method::DELETE, path)
    }

    /// Every item of a list, page after page.
    pub async fn all(&self, path: &str) -> Vec<Value> {
        let mut items = Vec::new();
        self.each(path, |item| items.push(item)).await;
        items
    }

    /// The same, for a list that is too large to hold.
    pub async fn each(&self, path: &str, mut take: impl FnMut(Value)) {
        let first = format!("{path}{}limit=500", if path.contains('?') { '&' } else { '?' });
        let mut next = Some(first.clone());
        while let Some(path) = next {
            let mut page = self.get(&path).await.expect(200);
            page["items"].as_array_mut().unwrap().drain(..).for_each(&mut take);
            next = page["next_cursor"].as_str().map(|cursor| format!("{first}&cursor={cursor}"));
        }
    }

    /// Puts a product in the catalog, priced in GBP, and in stock.
    pub async fn shelve(&self, sku: &str, pence: i64, on_hand: i64) {
        let product = json!({"title": format!("Product {sku}"), "prices": [{"amount": pence, "currency": "GBP"}]});
        self.put(&product_path(sku), product).await.ok();
        self.put(&stock_path(sku), json!({"on_hand": on_hand})).await.ok();
    }

    /// Shelves `S0`, `S1` and so on, with more stock than will be sold.
    pub async fn shelve_many(&self, count: i64) -> Vec<String> {
        let shelve = |n: i64| async move {
            let sku = format!("S{n}");
            self.shelve(&sku, 100 + n, 1_000_000_000).await;
            sku
        };
        stream::iter(0..count).map(shelve).buffered(64).collect().await
    }

    /// Places an order under a new key, and waits for its checkout.
    pub fn place(&self, body: Value) -> Call {
        self.post("/v1/orders", body)
            .header("idempotency-key", &uuid::Uuid::new_v4().to_string())
            .header("prefer", "wait=60")
    }

    pub fn order(&self, lines: &[(&str, i64)], token: &str) -> Call {
        self.place(order_body(lines, token))
    }

    /// Waits for an order to have that status, and returns it.
    pub async fn order_becomes(&self, order: &Value, status: &str) -> Value {
        let path = format!("/v1/orders/{}", order["id"].as_str().unwrap());
        eventually(&format!("{path} is {status}"), async || self.get(&path).await.json()["status"] == status).await;
        self.get(&path).await.expect(200)
    }
}

/// A request that is sent, once, when it is awaited.
#[must_use]
pub struct Call {
    request: reqwest::RequestBuilder,
    headers: HeaderMap,
}

impl Call {
    /// Replaces any value that the header has.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.insert(HeaderName::try_from(name).unwrap(), value.parse().unwrap());
        self
    }

    pub fn without(mut self, header: &str) -> Self {
        self.headers.remove(header);
        self
    }

    pub fn token(self, token: &str) -> Self {
        self.header("authorization", &format!("Bearer {token}"))
    }

    pub fn anonymous(self) -> Self {
        self.without("authorization")
    }

    pub fn json(self, body: &Value) -> Self {
        self.header("content-type", "application/json").body(body.to_string())
    }

    pub fn body(self, body: impl Into<reqwest::Body>) -> Self {
        Self { request: self.request.body(body), ..self }
    }
}

impl IntoFuture for Call {
    type Output = Reply;
    type IntoFuture = BoxFuture<'static, Reply>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let exchange = async {
                let response = self.request.headers(self.headers).send().await?;
                let (status, headers) = (response.status().as_u16(), response.headers().clone());
                Ok::<_, reqwest::Error>(Reply { status, headers, text: response.text().await? })
            };
            exchange.await.unwrap_or_else(|error| Reply {
                status: 0,
                headers: HeaderMap::new(),
                text: format!("{error:?}"),
            })
        })
    }
}

#[derive(Debug)]
pub struct Reply {
    /// 0 if the connection failed.
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Reply {
    /// Null if the body is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_default()
    }

    /// The body of a reply that must have that status.
    #[track_caller]
    pub fn expect(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        self.json()
    }

    /// The body of a reply that must be a success.
    #[track_caller]
    pub fn ok(&self) -> Value {
        assert!((200..300).contains(&self.status), "{} {}", self.status, self.text);
        self.json()
    }

    /// Empty if it is absent.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}
