//! One node of Apache Kafka, run by `scripts/kafka`, and read and written with kcat as an outsider would.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde::Deserialize;
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use crate::{eventually, free_port};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/kafka");

/// Dropping it kills the broker.
pub struct Kafka {
    /// Plain, the controller's, and SASL over TLS.
    ports: [u16; 3],
    process: Option<Child>,
    folder: TempDir,
}

#[derive(Debug, Deserialize)]
pub struct KafkaRecord {
    pub partition: i32,
    pub key: Option<String>,
    pub payload: Option<String>,
    /// Names and values in turn.
    #[serde(default)]
    headers: Vec<String>,
}

impl KafkaRecord {
    pub fn headers(&self) -> HashMap<&str, &str> {
        self.headers.chunks(2).map(|pair| (pair[0].as_str(), pair[1].as_str())).collect()
    }
}

impl Kafka {
    pub async fn started() -> Self {
        let fetched = tokio::process::Command::new(SCRIPT).arg("fetch").status().await;
        assert!(fetched.unwrap().success(), "Kafka could not be downloaded");
        let mut kafka = Self { ports: [(); 3].map(|()| free_port()), process: None, folder: TempDir::new().unwrap() };
        kafka.start().await;
        kafka
    }

    /// With the data that it had.
    pub async fn start(&mut self) {
        let path = self.folder.path().join("log");
        let log = File::options().create(true).append(true).open(&path).unwrap();
        let mut command = Command::new(SCRIPT);
        command.arg("run").arg(self.folder.path()).args(self.ports.map(|port| port.to_string()));
        let process = self.process.insert(command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap());
        for port in [self.ports[1], self.ports[0]] {
            eventually("Kafka listens", async || {
                assert!(process.try_wait().unwrap().is_none(), "Kafka exited: {}", fs::read_to_string(&path).unwrap());
                TcpStream::connect(("127.0.0.1", port)).await.is_ok()
            })
            .await;
        }
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().and_then(|()| process.wait()).unwrap();
        }
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.ports[0])
    }

    /// Where it takes the user `banyan` with the password `banyan`, and the certificate to trust there.
    pub fn secure(&self) -> (String, PathBuf) {
        (format!("127.0.0.1:{}", self.ports[2]), self.folder.path().join("certificate.pem"))
    }

    /// All that the topic holds, which is nothing if there is no such topic yet.
    pub async fn records(&self, topic: &str) -> Vec<KafkaRecord> {
        let output = self.kcat(&["-C", "-t", topic, "-e", "-J"]).output().await.expect("kcat is installed");
        serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect()
    }

    /// How many records were ever written to the topic's first partitions.
    pub async fn written(&self, topic: &str, partitions: u16) -> i64 {
        let ends = (0..partitions).flat_map(|partition| ["-t".to_owned(), format!("{topic}:{partition}:-1")]);
        let output = self.kcat(&["-Q"]).args(ends).output().await.expect("kcat is installed");
        let offset = |line: &str| line.rsplit(' ').next().unwrap().parse::<i64>().unwrap();
        String::from_utf8(output.stdout).unwrap().lines().map(offset).sum()
    }

    /// Writes each value under its key.
    pub async fn write(&self, topic: &str, records: impl IntoIterator<Item = (String, String)>) {
        let mut kcat = self.kcat(&["-P", "-t", topic, "-K", "\t"]).stdin(Stdio::piped()).spawn().unwrap();
        let lines: String = records.into_iter().map(|(key, value)| format!("{key}\t{value}\n")).collect();
        kcat.stdin.take().unwrap().write_all(lines.as_bytes()).await.unwrap();
        assert!(kcat.wait().await.unwrap().success());
    }

    fn kcat(&self, args: &[&str]) -> tokio::process::Command {
        let mut command = tokio::process::Command::new("kcat");
        command.args(["-b", &self.address(), "-q", "-m", "30"]).args(args).kill_on_drop(true);
        command
    }
}

impl Drop for Kafka {
    fn drop(&mut self) {
        self.kill();
    }
}
