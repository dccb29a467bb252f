//! Headless Chromium, driven through chromedriver's WebDriver protocol.

use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use banyan_testkit::{Client, eventually, free_port};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::time::{Instant, sleep};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1400,1200 --lang=en-GB";

pub(super) struct Browser {
    driver: Child,
    session: Client,
    profile: TempDir,
}

impl Browser {
    /// `None` if it is not installed, which in CI is a failure.
    pub(super) async fn start() -> Option<Self> {
        let (port, mut command) = (free_port(), Command::new("chromedriver"));
        let driver = match command.arg(format!("--port={port}")).stdout(Stdio::null()).process_group(0).spawn() {
            Err(error) if error.kind() == ErrorKind::NotFound && std::env::var_os("CI").is_none() => return None,
            driver => driver.expect("chromedriver is installed"),
        };
        let url = format!("http://127.0.0.1:{port}");
        let mut browser = Self { driver, session: Client::new(&url), profile: TempDir::new().unwrap() };
        eventually("chromedriver is ready", async || browser.session.get("/status").await.status == 200).await;

        let mut args: Vec<_> = FLAGS.split(' ').map(String::from).collect();
        args.push(format!("--user-data-dir={}", browser.profile.path().display()));
        // Chromium's sandbox refuses to run as root.
        args.extend((browser.profile.path().metadata().unwrap().uid() == 0).then(|| "--no-sandbox".to_owned()));
        let wanted = json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": args}}}});
        let started = browser.command("/session", wanted).await;
        browser.session = Client::new(&format!("{url}/session/{}", started["sessionId"].as_str().unwrap()));
        Some(browser)
    }

    pub(super) async fn open(&self, url: &str) {
        self.command("/url", json!({"url": url})).await;
    }

    /// A promise is waited for.
    pub(super) async fn eval(&self, expression: &str) -> Value {
        self.command("/execute/sync", json!({"script": format!("return {expression}"), "args": []})).await
    }

    pub(super) async fn sees(&self, text: &str) {
        self.on(&format!("//body[contains(., '{text}')]"), None).await;
    }

    /// Waits for something that the XPath finds.
    pub(super) async fn finds(&self, xpath: &str) {
        self.on(xpath, None).await;
    }

    pub(super) async fn click(&self, label: &str) {
        self.on(&format!("//*[self::a or self::button][. = '{label}']"), Some(("click", json!({})))).await;
    }

    /// Adds to what the field holds.
    pub(super) async fn types(&self, field: &str, text: &str) {
        self.on(&format!("//*[@name = '{field}']"), Some(("value", json!({"text": text})))).await;
    }

    /// Opens a dialog by its button, fills it in, and confirms it.
    pub(super) async fn submits(&self, label: &str, fields: &[(&str, &str)]) {
        self.click(label).await;
        for (field, text) in fields {
            self.types(field, text).await;
        }
        self.on("//dialog//button[@type = 'submit']", Some(("click", json!({})))).await;
    }

    /// Tries until the element is there and takes the action, as the page is live.
    async fn on(&self, xpath: &str, action: Option<(&str, Value)>) {
        let deadline = Instant::now() + Duration::from_secs(60);
        loop {
            let mut reply = self.session.post("/element", json!({"using": "xpath", "value": xpath})).await;
            if let (200, Some((verb, body))) = (reply.status, &action) {
                let id = reply.json()["value"]["element-6066-11e4-a52e-4f735466cecf"].take();
                reply = self.session.post(&format!("/element/{}/{verb}", id.as_str().unwrap()), body.clone()).await;
            }
            if reply.status == 200 {
                return;
            }
            if Instant::now() > deadline {
                panic!(
                    "{xpath}: {}, on {}",
                    reply.json()["value"]["error"],
                    self.eval("document.body.innerText").await
                );
            }
            sleep(Duration::from_millis(100)).await;
        }
    }

    async fn command(&self, path: &str, body: Value) -> Value {
        self.session.post(path, body).await.expect(200)["value"].take()
    }
}

impl Drop for Browser {
    /// Chromium is in the driver's process group.
    fn drop(&mut self) {
        let _ = Command::new("kill").args(["-KILL", "--", &format!("-{}", self.driver.id())]).status();
        let _ = self.driver.wait();
    }
}
