//! Every `/internal` operation and every event still works with the last release, whose schemas are in
//! `released/`. `UPDATE_CONTRACTS=1` rewrites those.

#[path = "../../app/src/modules.rs"]
#[allow(dead_code, reason = "only the list is used")]
mod modules;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;
use std::{env, fs};

use banyan_platform::Schema;
use banyan_platform::db::{Databases, PoolLimits};
use banyan_platform::host::{Environment, Host};
use serde_json::{Value, json};

use self::modules::MODULES;
use super::compatibility::breaks;

/// What every module serves is kept once.
const PLATFORM: [&str; 2] = ["events", "inspect"];
const PROSE: [&str; 5] = ["description", "title", "example", "examples", "deprecated"];

/// The schema with no references and no prose, so that renaming a type or rewording a comment is no change.
pub(super) fn inlined(schema: fn() -> Schema) -> Value {
    let Schema { root, parts } = schema();
    inline(&json!(root), &json!(BTreeMap::from_iter(parts)))
}

fn inline(schema: &Value, parts: &Value) -> Value {
    if let Some(reference) = schema["$ref"].as_str() {
        let part = parts.get(reference.rsplit('/').next().unwrap());
        return inline(
            part.unwrap_or_else(|| {
                panic!("{reference} is not defined; a field of a generic type needs #[schema(inline)]")
            }),
            parts,
        );
    }
    let keyword = |(name, value): (&String, &Value)| match (name.as_str(), value) {
        (name, _) if PROSE.contains(&name) => None,
        ("properties", Value::Object(fields)) => {
            Some((name.clone(), fields.iter().map(|(name, field)| (name.clone(), inline(field, parts))).collect()))
        }
        _ => Some((name.clone(), inline(value, parts))),
    };
    match schema {
        Value::Object(keywords) => keywords.iter().filter_map(keyword).collect(),
        Value::Array(items) => items.iter().map(|item| inline(item, parts)).collect(),
        plain => plain.clone(),
    }
}

/// By file.
fn contracts() -> BTreeMap<&'static str, Value> {
    let limits = PoolLimits { connections: 1, statement_timeout: Duration::ZERO };
    let pools = MODULES.iter().map(|module| (module.name.to_owned(), limits)).collect();
    let databases = Databases::new(BTreeMap::new(), "banyan_");
    let host = Host::new(MODULES, Environment { databases, pools, settings: Default::default(), exposed: false });

    let mut contracts = BTreeMap::<_, Value>::new();
    for module in MODULES {
        let description = host.describe(module).unwrap();
        for it in description.operations {
            let file = if PLATFORM.contains(&it.name) { "platform" } else { module.name };
            contracts.entry(file).or_default()[format!("operation {}", it.name)] =
                json!({"request": inlined(it.request), "done": inlined(it.done), "refusal": inlined(it.refusal)});
        }
        for event in description.events {
            contracts.entry(module.name).or_default()[format!("event {}", event.name)] =
                json!({"version": event.version, "data": inlined(event.data)});
        }
    }
    contracts
}

#[tokio::test]
async fn nothing_breaks_the_previous_release() {
    let (folder, contracts) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/contracts/released"), contracts());
    if env::var_os("UPDATE_CONTRACTS").is_some() {
        fs::remove_dir_all(&folder).and_then(|()| fs::create_dir(&folder)).unwrap();
        for (name, contract) in &contracts {
            fs::write(folder.join(format!("{name}.json")), format!("{contract:#}\n")).unwrap();
        }
    }
    let files: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!files.is_empty(), "there is no release to compare with");
    let mut broken = Vec::new();
    for file in files {
        let name = file.file_stem().unwrap().to_str().unwrap();
        let released = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        let found = breaks(&released, contracts.get(name).unwrap_or(&Value::Null));
        broken.extend(found.into_iter().map(|problem| format!("{name}, {problem}")));
    }
    assert!(broken.is_empty(), "see \"Releasing separately\" in docs/extraction.md:\n{}", broken.join("\n"));
}
