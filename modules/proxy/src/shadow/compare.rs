//! Where two answers differ. Only paths come out of here, never values.

use std::collections::{BTreeMap, HashSet};
use std::str::FromStr;

use anyhow::ensure;
use axum::body::Bytes;
use axum::http::StatusCode;
use serde_json::Value;

const EACH: &str = "[]";
const ANY: &str = "*";
const LENGTH: &str = "(length)";
const STATUS: &str = "(status)";

#[derive(Clone)]
pub(super) struct Answer {
    pub status: StatusCode,
    pub body: Bytes,
}

/// A place in a JSON document, such as `items[].price`. All items of an array are one place.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct FieldPath(Vec<String>);

/// How each place differs.
pub(super) type Differences = BTreeMap<FieldPath, String>;

impl FromStr for FieldPath {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let steps: Vec<_> = text.replace(EACH, ".[]").trim_start_matches('.').split('.').map(String::from).collect();
        let is_step = |step: &String| step == EACH || !(step.is_empty() || step.contains(['[', ']', '$']));
        ensure!(steps.iter().all(is_step), "`{text}` is not a path such as items[].updated_at");
        Ok(Self(steps))
    }
}

impl FieldPath {
    fn covers(&self, path: &Self) -> bool {
        self.0.len() <= path.0.len() && self.0.iter().zip(&path.0).all(|(own, step)| own == ANY || own == step)
    }

    pub(super) fn is_within(&self, places: &Differences) -> bool {
        (0..=self.0.len()).any(|steps| places.contains_key(&Self(self.0[..steps].to_vec())))
    }

    /// A key that the API does not declare may be someone's data, and is shown as `*`.
    pub(super) fn shown(&self, declared: &HashSet<String>) -> String {
        let is_safe = |step: &str| declared.contains(step) || [EACH, LENGTH, STATUS].contains(&step);
        let steps: Vec<_> = self.0.iter().map(|step| if is_safe(step) { step } else { ANY }).collect();
        if steps.is_empty() { "(body)".to_owned() } else { steps.join(".").replace(".[]", EACH) }
    }
}

pub(super) fn differences(ours: &Answer, theirs: &Answer, ignore: &[FieldPath]) -> Differences {
    if ours.status != theirs.status {
        let how = format!("{} in place of {}", theirs.status.as_u16(), ours.status.as_u16());
        return [(FieldPath(vec![STATUS.to_owned()]), how)].into();
    }
    let mut walk = Walk::default();
    if ours.body != theirs.body {
        match (serde_json::from_slice(&ours.body), serde_json::from_slice(&theirs.body)) {
            (Ok(ours), Ok(theirs)) => walk.compare(&ours, &theirs),
            _ => walk.note("other bytes"),
        }
    }
    walk.found.retain(|path, _| !ignore.iter().any(|ignored| ignored.covers(path)));
    walk.found
}

#[derive(Default)]
struct Walk {
    here: FieldPath,
    found: Differences,
}

impl Walk {
    fn compare(&mut self, ours: &Value, theirs: &Value) {
        match (ours, theirs) {
            (Value::Object(ours), Value::Object(theirs)) => {
                for (key, ours) in ours {
                    self.at(key, |walk| match theirs.get(key) {
                        Some(theirs) => walk.compare(ours, theirs),
                        None => walk.note("missing"),
                    });
                }
                for key in theirs.keys().filter(|key| !ours.contains_key(*key)) {
                    self.at(key, |walk| walk.note("added"));
                }
            }
            (Value::Array(ours), Value::Array(theirs)) => {
                if ours.len() != theirs.len() {
                    self.at(LENGTH, |walk| walk.note("another value"));
                }
                self.at(EACH, |walk| ours.iter().zip(theirs).for_each(|(ours, theirs)| walk.compare(ours, theirs)));
            }
            _ if ours == theirs => {}
            _ if std::mem::discriminant(ours) == std::mem::discriminant(theirs) => self.note("another value"),
            _ => self.note("another type"),
        }
    }

    fn at(&mut self, step: &str, look: impl FnOnce(&mut Self)) {
        self.here.0.push(step.to_owned());
        look(self);
        self.here.0.pop();
    }

    fn note(&mut self, how: &str) {
        self.found.entry(self.here.clone()).or_insert_with(|| how.to_owned());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compared(ours: &'static str, theirs: &'static str, ignore: &[&str]) -> Vec<String> {
        let answer = |body: &'static str| Answer { status: StatusCode::OK, body: body.into() };
        let ignore: Vec<_> = ignore.iter().map(|path| path.parse().unwrap()).collect();
        let declared = ["items", "price", "by"].map(String::from).into();
        let found = differences(&answer(ours), &answer(theirs), &ignore);
        found.iter().map(|(path, how)| format!("{}: {how}", path.shown(&declared))).collect()
    }

    #[test]
    fn paths_are_named_without_anyones_data() {
        let ours = r#"{"items": [{"price": 1}, {"price": 2}], "by": {"a@example.com": 1}}"#;
        let theirs = r#"{"by": {}, "items": [{"price": "1"}]}"#;
        let all = ["by.*: missing", "items.(length): another value", "items[].price: another type"];
        assert_eq!(compared(ours, theirs, &[]), all);
        assert_eq!(compared(ours, theirs, &["*[].price", "by"]), [all[1]]);
        assert!(compared(r#"{"a":1,"b":2}"#, r#"{ "b": 2, "a": 1 }"#, &[]).is_empty());
        assert_eq!(compared("<a/>", "<b/>", &[]), ["(body): other bytes"]);
        assert!(["", "items[0]", "a..b", "$.a"].iter().all(|path| path.parse::<FieldPath>().is_err()));
    }
}
