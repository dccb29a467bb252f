//! The configuration files under `deploy/`, as the real binary reads them. Only the address and the
//! database are replaced. `scripts/check-deploy` checks the manifests around them.

use std::path::Path;

use banyan_testkit::{ADMIN_KEY, JWT_SECRET, SERVICE_TOKEN, Server};

use crate::server;

/// Given the file, and the variables that the manifests take from secrets.
async fn deployed(file: &str) -> Server {
    let mut server = server().await;
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("../deploy").join(file);
    std::fs::copy(file, server.folder().join("banyan.toml")).unwrap();
    let env = [
        ("BANYAN__SERVER__LISTEN", server.url().trim_start_matches("http://")),
        ("DATABASE_URL", &server.database().url),
        ("BANYAN__AUTH__ADMIN_KEY", ADMIN_KEY),
        ("BANYAN__AUTH__JWT_SECRET", JWT_SECRET),
        ("BANYAN__AUTH__SERVICE_TOKEN", SERVICE_TOKEN),
    ];
    server.env = env.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    server
}

#[tokio::test]
async fn each_monolith_takes_an_order_and_writes_nothing_to_disk() {
    for file in ["compose/monolith/config/banyan.toml", "kubernetes/monolith/banyan.toml"] {
        let shop = deployed(file).await.started().await;
        shop.shelve("A", 255, 1).await;
        assert_eq!(shop.order(&[("A", 1)], "tok_ok").await.expect(201)["status"], "confirmed", "{file}");
        assert!(!shop.folder().join(".banyan").exists(), "{file}: containers have a read-only file system");
    }
}

/// These files name hosts that exist only in a deployment, so the process must get no further than
/// loading them. It is given a port that is taken, which is the next thing that it tries.
async fn loading(file: &str) -> String {
    let server = deployed(file).await;
    let _taken = std::net::TcpListener::bind(server.url().trim_start_matches("http://")).unwrap();
    String::from_utf8(server.run(&["serve"]).await.stderr).unwrap()
}

#[tokio::test]
async fn each_extracted_form_loads() {
    const LOADED: &str = "server.listen: cannot listen";
    let said = loading("kubernetes/payments-extracted/banyan.toml").await;
    assert!(said.contains(LOADED), "{said}");

    // A build without Kafka refuses that key, but only once it has read all the others.
    let said = loading("compose/extracted/config/banyan.toml").await;
    assert!(said.contains(LOADED) || said.contains("events.kafka: this build"), "{said}");
}
