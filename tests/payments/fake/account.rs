//! What a Stripe account holds, and the rules that Stripe keeps.

use std::collections::HashMap;

use serde_json::{Value, json};

pub(super) type Reply = (u16, Value);
pub(super) type Fields = Vec<(String, String)>;

/// Small, so that lists take several pages.
const PAGE: usize = 2;

#[derive(Default)]
pub(super) struct Account {
    pub intents: Vec<Value>,
    pub refunds: Vec<Value>,
    pub events: Vec<Value>,
    /// Refunds stay pending until the test says how they end.
    pub slow_refunds: bool,
    /// It refuses to list refunds.
    pub hides_refunds: bool,
}

pub(super) fn error(status: u16, code: &str, message: &str) -> Reply {
    let kind = match status {
        402 => "card_error",
        500 => "api_error",
        _ => "invalid_request_error",
    };
    (status, json!({"error": {"type": kind, "code": code, "message": message}}))
}

impl Account {
    pub(super) fn serve(&mut self, method: &str, path: &[&str], fields: &Fields) -> Reply {
        let named: HashMap<_, _> = fields.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        match (method, path) {
            ("POST", ["payment_intents"]) => self.open(&named),
            ("GET", ["payment_intents", id]) => (200, self.intent(id).clone()),
            ("POST", ["payment_intents", id, action]) => self.act(id, action),
            ("POST", ["refunds"]) => {
                self.refund(named["payment_intent"], named["amount"].parse().unwrap(), metadata(&named))
            }
            ("GET", ["refunds"]) if self.hides_refunds => error(404, "resource_missing", "No such PaymentIntent"),
            ("GET", ["refunds"]) => page(&self.refunds, &named, |it| it["payment_intent"] == named["payment_intent"]),
            ("GET", ["events"]) => page(&self.events, &named, |it| {
                it["created"].as_i64() >= named["created[gte]"].parse().ok()
                    && fields.iter().any(|(name, kind)| name == "types[]" && it["type"] == *kind)
            }),
            _ => panic!("Stripe has no {method} {path:?}"),
        }
    }

    fn open(&mut self, fields: &HashMap<&str, &str>) -> Reply {
        let (amount, token): (i64, _) = (fields["amount"].parse().unwrap(), fields["payment_method"]);
        if fields["currency"] == "gbp" && amount < 30 {
            return error(400, "amount_too_small", "Amount must be at least 30 pence");
        }
        if !["pm_ok", "pm_declined", "pm_3ds", "pm_3ds_passed"].contains(&token) {
            return error(400, "resource_missing", &format!("No such PaymentMethod: '{token}'"));
        }
        let id = format!("pi_{}", self.intents.len());
        self.intents.push(json!({
            "id": id, "object": "payment_intent", "status": "requires_confirmation", "amount": amount,
            "amount_received": 0, "currency": fields["currency"], "payment_method": token, "metadata": metadata(fields),
            "capture_method": fields["capture_method"], "client_secret": format!("{id}_secret_x"),
        }));
        (200, self.intent(&id).clone())
    }

    /// `pay` and `fail` are what a buyer's browser can bring about.
    pub(super) fn act(&mut self, id: &str, action: &str) -> Reply {
        let intent = self.intent(id);
        let paid = match intent["capture_method"].as_str() {
            Some("manual") => ("requires_capture", "amount_capturable_updated"),
            _ => ("succeeded", "succeeded"),
        };
        let failed = ("requires_payment_method", "payment_failed");
        let (status, event) = match (action, intent["status"].as_str().unwrap(), intent["payment_method"].as_str()) {
            ("confirm", "requires_confirmation", Some("pm_ok")) => paid,
            ("confirm", "requires_confirmation", Some("pm_3ds" | "pm_3ds_passed")) => {
                ("requires_action", "requires_action")
            }
            ("confirm", "requires_confirmation", _) | ("fail", "requires_action", _) => failed,
            ("pay", "requires_action" | "requires_payment_method", _) => paid,
            ("capture", "requires_capture", _) => ("succeeded", "succeeded"),
            ("cancel", status, _) if status.starts_with("requires_") => ("canceled", "canceled"),
            _ => return error(400, "payment_intent_unexpected_state", "It is too late or too early for that"),
        };
        intent["status"] = json!(status);
        if status == "succeeded" {
            intent["amount_received"] = intent["amount"].clone();
        }
        let intent = intent.clone();
        self.note(&format!("payment_intent.{event}"), &intent);
        // This buyer is through 3-D Secure as soon as it is asked for.
        if status == "requires_action" && intent["payment_method"] == "pm_3ds_passed" {
            self.act(id, "pay");
        }
        if (status, event) == failed { error(402, "card_declined", "Your card was declined") } else { (200, intent) }
    }

    pub(super) fn refund(&mut self, id: &str, amount: i64, metadata: Value) -> Reply {
        let intent = self.intent(id).clone();
        if self.given_back(id) + amount > intent["amount_received"].as_i64().unwrap() {
            return error(400, "amount_too_large", "The refund is more than is left of the charge");
        }
        let refund = json!({
            "id": format!("re_{}", self.refunds.len()), "object": "refund", "payment_intent": id, "amount": amount,
            "currency": intent["currency"], "metadata": metadata,
            "status": if self.slow_refunds { "pending" } else { "succeeded" },
        });
        self.note("refund.created", &refund);
        self.refunds.push(refund.clone());
        (200, refund)
    }

    pub(super) fn given_back(&self, id: &str) -> i64 {
        let refunds = self.refunds.iter().filter(|it| it["payment_intent"] == id && it["status"] != "failed");
        refunds.map(|refund| refund["amount"].as_i64().unwrap()).sum()
    }

    pub(super) fn note(&mut self, kind: &str, object: &Value) {
        let (id, created) = (format!("evt_{}", self.events.len()), chrono::Utc::now().timestamp());
        self.events.push(json!({"id": id, "type": kind, "created": created, "data": {"object": object}}));
    }

    fn intent(&mut self, id: &str) -> &mut Value {
        self.intents.iter_mut().find(|intent| intent["id"] == id).unwrap()
    }
}

fn metadata(fields: &HashMap<&str, &str>) -> Value {
    let entries = fields.iter().filter_map(|(name, value)| Some((name.strip_prefix("metadata[")?, *value)));
    entries.map(|(name, value)| (name.trim_end_matches(']'), value)).collect()
}

fn page(all: &[Value], fields: &HashMap<&str, &str>, wanted: impl Fn(&Value) -> bool) -> Reply {
    let end = fields.get("starting_after").map_or(all.len(), |id| all.iter().position(|it| it["id"] == *id).unwrap());
    let mut items = all[..end].iter().rev().filter(|it| wanted(it));
    let data: Vec<_> = items.by_ref().take(PAGE).collect();
    (200, json!({"object": "list", "data": data, "has_more": items.next().is_some()}))
}
