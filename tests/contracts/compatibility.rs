//! Whether two releases of a contract can work together. In a rolling upgrade each reads what the other
//! writes, so a schema may change in one way only: by a new field that neither needs.

use std::collections::BTreeSet;

use serde_json::{Value, json};

/// Both are objects of named parts, each an object of schemas. A new part breaks nobody.
pub(super) fn breaks(old: &Value, new: &Value) -> Vec<String> {
    let part = |(name, old): (&String, &Value)| match new.get(name) {
        Some(new) => compare(old, new, name),
        None => vec![format!("{name}: is gone")],
    };
    old.as_object().unwrap().iter().flat_map(part).collect()
}

fn keys<'a>(old: &'a Value, new: &'a Value) -> BTreeSet<&'a str> {
    [old, new].into_iter().filter_map(Value::as_object).flat_map(|object| object.keys().map(String::as_str)).collect()
}

fn compare(old: &Value, new: &Value, at: &str) -> Vec<String> {
    let mut found = Vec::new();
    match (old, new) {
        (Value::Object(_), Value::Object(_)) => {
            found.extend(fields(old, new, at));
            for keyword in keys(old, new).into_iter().filter(|it| !matches!(*it, "properties" | "required")) {
                let at = format!("{at}/{keyword}");
                match (&old[keyword], &new[keyword]) {
                    (Value::Array(old), Value::Array(new)) if keyword != "prefixItems" => {
                        found.extend(choices(old, new, &at));
                    }
                    (old, new) => found.extend(compare(old, new, &at)),
                }
            }
        }
        _ if old == new => {}
        _ => found.push(format!("{at}: was {old}, and is {new}")),
    }
    found
}

fn fields(old: &Value, new: &Value, at: &str) -> Vec<String> {
    let field = |name: &str| {
        let needs = |schema: &Value| schema["required"].as_array().is_some_and(|all| all.contains(&json!(name)));
        let problem = match (old["properties"].get(name), new["properties"].get(name)) {
            (Some(_), None) => "is gone",
            _ if needs(new) && !needs(old) => "is required, but the previous release may not send it",
            _ if needs(old) && !needs(new) => "is optional, but the previous release needs it",
            (Some(old), Some(new)) => return compare(old, new, &format!("{at}.{name}")),
            _ if old["additionalProperties"] == false => "is new, and the previous release refuses unknown fields",
            _ => return Vec::new(),
        };
        vec![format!("{at}.{name}: {problem}")]
    };
    keys(&old["properties"], &new["properties"]).into_iter().flat_map(field).collect()
}

/// Variants, enum values and types, whose order means nothing.
fn choices(old: &[Value], new: &[Value], at: &str) -> Vec<String> {
    let agree = |old, new| compare(old, new, at).is_empty();
    let gone: Vec<_> = old.iter().filter(|old| !new.iter().any(|new| agree(old, new))).collect();
    let added: Vec<_> = new.iter().filter(|new| !old.iter().any(|old| agree(old, new))).collect();
    if let ([old], [new]) = (&gone[..], &added[..]) {
        return compare(old, new, at);
    }
    let gone = gone.iter().map(|old| format!("{at}: {old} is gone, but the previous release may send it"));
    gone.chain(added.iter().map(|new| format!("{at}: {new} is unknown to the previous release"))).collect()
}

#[test]
fn planted_changes_are_told_apart() {
    macro_rules! contract {
        ({ $($field:tt)* }, { $($variant:tt)* }) => {{
            #[derive(utoipa::ToSchema)]
            #[allow(dead_code, reason = "only its schema is used")]
            struct Line { $($field)* }
            #[derive(utoipa::ToSchema)]
            #[allow(dead_code, reason = "only its schema is used")]
            enum Reply { Lines(Vec<Line>), $($variant)* }
            json!({"call": {"done": super::releases::inlined(banyan_platform::Schema::of::<Reply>)}})
        }};
    }
    let old = contract!({ id: i32, note: Option<String> }, { Late, Lost });
    let check = |new: Value, expected: &str| {
        let found = breaks(&old, &new).join("\n");
        assert!(found.contains(expected) && found.is_empty() == expected.is_empty(), "`{expected}`, but: {found}");
    };
    check(contract!({ note: Option<String>, id: i32, more: Option<u8> }, { Lost, Late }), "");
    check(json!({"call": old["call"], "another": {}}), "");
    check(json!({}), "call: is gone");
    check(contract!({ id: i32, note: Option<String>, more: u8 }, { Late, Lost }), "more: is required");
    check(contract!({ id: i32, remark: Option<String> }, { Late, Lost }), "note: is gone");
    check(contract!({ id: i32, note: String }, { Late, Lost }), "note: is required");
    check(contract!({ id: Option<i32>, note: Option<String> }, { Late, Lost }), "id: is optional");
    check(contract!({ id: String, note: Option<String> }, { Late, Lost }), "id/type: was \"integer\"");
    check(contract!({ id: i64, note: Option<String> }, { Late, Lost }), "id/format: was \"int32\"");
    check(contract!({ id: i32, note: Option<String> }, { Late }), "may send it");
    check(contract!({ id: i32, note: Option<String> }, { Late, Lost, Stolen }), "unknown to the previous release");
    assert_eq!(breaks(&json!({"event": {"version": 1}}), &json!({"event": {"version": 2}})).len(), 1);
}
