//! `banyan graph`, and the page that is made of it.

use std::{env, fs};

use banyan_testkit::Server;

use crate::BANYAN;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/context-map.md");
const REWRITE: &str = "UPDATE_DOCS=1 cargo test --test integration graph::";

async fn printed(args: &[&str]) -> String {
    let unstarted = Server::new(BANYAN, None);
    let output = unstarted.run(args).await;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(!unstarted.folder().join(".banyan").exists(), "it needs no database");
    String::from_utf8(output.stdout).unwrap()
}

#[tokio::test]
async fn the_graph_shows_who_calls_and_follows_whom() {
    let (diagram, events) = (printed(&["graph"]).await, printed(&["graph", "--events"]).await);
    assert_eq!(diagram.matches("ORDERS -->|calls| WAREHOUSE").count(), 1, "{diagram}");
    assert!(diagram.contains("STOREFRONT -.->|follows 3 events| CATALOG"), "{diagram}");
    assert!(!diagram.contains("CATALOG -"), "the catalog knows no other module:\n{diagram}");

    let row = |event| events.lines().find(|line| line.contains(event)).unwrap();
    let shipped = row("`banyan.warehouse.shipment.shipped`");
    assert!(shipped.contains("| 1 | A parcel has left. |") && shipped.contains("orders"), "{shipped}");
    assert!(row("`banyan.storefront.").ends_with(" storefront |"), "a watcher follows too:\n{events}");
}

#[tokio::test]
async fn the_context_map_in_the_docs_is_current() {
    let (diagram, events) = (printed(&["graph"]).await, printed(&["graph", "--events"]).await);
    let page = format!(
        "# Context map

This page is generated from what the modules declare with the default settings, and a test keeps it
current. Rewrite it with `{REWRITE}`.

## Modules

`banyan graph` prints this diagram for your own configuration, with no database. Each arrow points at
the module that is depended on: solid for calls to its API, dotted for following its events.

```mermaid
{diagram}```

## Events

`banyan graph --events` prints this catalogue. Integrations follows events once webhooks or e-mail are
configured. [Events](events.md) explains how they are delivered.

{events}"
    );
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(PAGE, &page).unwrap();
    }
    assert!(fs::read_to_string(PAGE).unwrap() == page, "docs/context-map.md is out of date; run `{REWRITE}`");
}
