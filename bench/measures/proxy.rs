//! Banyan's proxy beside nginx. The upstream is another nginx with a fixed reply, which is cheap
//! enough to leave the proxy as what is measured.

use std::process::{Child, Command};
use std::{fs, io};

use banyan_testkit::{Client, eventually, free_port};
use serde_json::json;
use tempfile::TempDir;

use crate::lab::Lab;
use crate::load::{self, Get, Pace};
use crate::report::Row;

pub(super) async fn run(lab: &Lab) -> Vec<Row> {
    let mut rows = Vec::new();
    for bytes in [200, 4_000] {
        let upstream = match Nginx::start("", &format!("return 200 {};", "x".repeat(bytes))).await {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                eprintln!("The proxy is not measured, as nginx is not on PATH.");
                break;
            }
            started => started.unwrap(),
        };
        let pool =
            format!("upstream next {{ server {}; keepalive 256; keepalive_requests 1000000000; }}", upstream.address);
        let pass = r#"proxy_pass http://next; proxy_http_version 1.1; proxy_set_header Connection "";"#;
        let nginx = Nginx::start(&pool, pass).await.unwrap();

        let mut banyan = lab.server().await;
        banyan.stop().await;
        banyan.configure(json!({"modules": {"payments": {"mode": "remote", "url": upstream.url()}}}));
        banyan.start().await;

        let script = Get(vec!["/v1/payments".to_owned()]);
        let rate = async |url: &str| load::run(url, &script, Pace::Closed(64), lab.duration()).await.rate();
        let measure = format!("The proxy against nginx, replies of {bytes} bytes");
        rows.push(Row::ratio(measure, rate(banyan.url()).await, rate(&nginx.url()).await).at_least(1.0));
    }
    rows
}

struct Nginx {
    address: String,
    master: Child,
    _folder: TempDir,
}

impl Nginx {
    async fn start(http: &str, location: &str) -> io::Result<Self> {
        let (folder, address) = (TempDir::new()?, format!("127.0.0.1:{}", free_port()));
        // The built-in paths are for root alone.
        let paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|it| format!("{it}_temp_path {it};"));
        let config = format!(
            "daemon off; pid nginx.pid; worker_processes auto; events {{ worker_connections 1000; }}
             http {{ access_log off; keepalive_requests 1000000000; {} {http}
                     server {{ listen {address} reuseport; location / {{ {location} }} }} }}",
            paths.concat()
        );
        fs::write(folder.path().join("nginx.conf"), config)?;
        let master =
            Command::new("nginx").args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder.path()).spawn()?;
        let nginx = Self { address, master, _folder: folder };
        let client = Client::new(&nginx.url());
        eventually("nginx answers", async || client.get("/").await.status == 200).await;
        Ok(nginx)
    }

    fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        // SIGKILL would leave its workers running.
        Command::new("kill").arg(self.master.id().to_string()).status().unwrap();
        self.master.wait().unwrap();
    }
}
