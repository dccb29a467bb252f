mod email;
mod exports;
mod imports;
mod webhooks;

use banyan_testkit::{Server, eventually};
use serde_json::Value;

/// Runs `banyan import` on a file of this text, and gives its exit code and all that it printed.
async fn import(shop: &Server, text: impl AsRef<[u8]>, options: &[&str]) -> (i32, String) {
    std::fs::write(shop.folder().join("file"), text).unwrap();
    let done = shop.run(&[&["import", "file", "--server", shop.url()], options].concat()).await;
    (done.status.code().unwrap(), String::from_utf8([done.stdout, done.stderr].concat()).unwrap())
}

/// Waits until the channel's log has that many deliveries of that status, and gives them, newest first.
async fn logged(shop: &Server, channel: &str, status: &str, count: usize) -> Vec<Value> {
    let path = format!("/v1/integrations/channels/{channel}/deliveries?status={status}");
    eventually(&format!("{channel} has {count} {status}"), async || shop.all(&path).await.len() == count).await;
    shop.all(&path).await
}

/// A new subscription passes over what came before it.
async fn subscribed(shop: &Server, count: i64) {
    let stored = "SELECT count(*) FROM integrations.subscriptions";
    eventually("the subscriptions have begun", async || shop.database().number(stored).await == count).await;
}
