//! One `banyan serve` process, in a folder of its own.

use std::fs::{self, File};
use std::net::TcpListener;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{ADMIN_KEY, Client, Database, JWT_SECRET, SERVICE_TOKEN, eventually};

/// From below the range that the kernel hands out, so that it is still free after a restart.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| AtomicU16::new(fastrand::u16(..)));
    let ports = std::iter::repeat_with(|| 10_000 + NEXT.fetch_add(1, Ordering::Relaxed) % 10_000);
    ports.take(10_000).find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).expect("a free port")
}

/// Dereferences to a [`Client`] for it. Dropping it kills the process.
pub struct Server {
    /// Written to `banyan.toml` by [`configure`](Self::configure).
    pub config: Value,
    /// Given to `banyan serve`.
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    binary: PathBuf,
    client: Client,
    process: Option<Child>,
    database: Option<Arc<Database>>,
    folder: TempDir,
}

impl Server {
    /// Configured with the test secrets and no rate limit, but not started. With no database it
    /// runs its own private Postgres.
    pub fn new(binary: impl Into<PathBuf>, database: Option<Arc<Database>>) -> Self {
        let listen = format!("127.0.0.1:{}", free_port());
        let mut server = Self {
            config: json!({
                "server": {"listen": listen},
                "auth": {"admin_key": ADMIN_KEY, "jwt_secret": JWT_SECRET, "service_token": SERVICE_TOKEN},
                "limits": {"requests_per_second": 0},
            }),
            args: Vec::new(),
            env: Vec::new(),
            binary: binary.into(),
            client: Client::new(&format!("http://{listen}")),
            process: None,
            folder: TempDir::new().unwrap(),
            database,
        };
        server.configure(json!({"databases": server.database.as_ref().map(|it| json!({"main": it.url}))}));
        server
    }

    /// Another process with the same configuration and database, on another port. It is not started.
    pub fn replica(&self) -> Self {
        let mut replica = Self::new(&self.binary, self.database.clone());
        let listen = replica.config["server"]["listen"].take();
        (replica.config, replica.env) = (self.config.clone(), self.env.clone());
        replica.with(json!({"server": {"listen": listen}}))
    }

    /// A process that hosts only these modules, given as `a,b`, with this one as its peer. It is not started.
    pub fn service(&self, modules: &str) -> Self {
        let mut service = self.replica();
        service.args = ["--only", modules, "--peer", self.url()].map(String::from).into();
        service
    }

    /// Merges `patch` into the configuration, where null removes a key, and renames the new file into place.
    pub fn configure(&mut self, patch: Value) {
        merge(&mut self.config, patch);
        let draft = self.folder().join("banyan.toml.new");
        fs::write(&draft, toml::to_string(&self.config).unwrap()).unwrap();
        fs::rename(draft, self.folder().join("banyan.toml")).unwrap();
    }

    pub fn with(mut self, patch: Value) -> Self {
        self.configure(patch);
        self
    }

    pub async fn started(mut self) -> Self {
        self.start().await;
        self
    }

    /// Returns once it is ready.
    pub async fn start(&mut self) {
        let log = File::options().create(true).append(true).open(self.folder().join("log")).unwrap();
        let mut command = self.command(&["serve"]);
        self.process = Some(command.args(&self.args).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap());
        eventually("the server is ready", async || {
            let exit = self.process.as_mut().unwrap().try_wait().unwrap();
            assert!(exit.is_none(), "the server exited: {}", self.log());
            self.get("/readyz").anonymous().await.status == 200
        })
        .await;
    }

    /// Sends a signal, named as `kill` names it: `STOP`, `CONT`, `HUP`.
    pub fn signal(&self, name: &str) {
        assert!(Command::new("kill").args([format!("-{name}"), self.pid().to_string()]).status().unwrap().success());
    }

    /// SIGTERM, and waits for it to end.
    pub async fn stop(&mut self) -> ExitStatus {
        self.signal("TERM");
        let mut process = self.process.take().unwrap();
        tokio::task::spawn_blocking(move || process.wait()).await.unwrap().unwrap()
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().and_then(|()| process.wait()).unwrap();
        }
    }

    /// A `banyan` command in this server's folder, untouched by the environment of the tests.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        for (name, _) in std::env::vars().filter(|(name, _)| name == "DATABASE_URL" || name.starts_with("BANYAN__")) {
            command.env_remove(name);
        }
        command.args(args).envs(self.env.clone()).current_dir(self.folder()).stdin(Stdio::null());
        command
    }

    /// Runs a [`command`](Self::command) to its end.
    pub async fn run(&self, args: &[&str]) -> Output {
        tokio::process::Command::from(self.command(args)).kill_on_drop(true).output().await.unwrap()
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().expect("the server is running").id()
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn database(&self) -> &Arc<Database> {
        self.database.as_ref().expect("the server was given a database")
    }

    /// All that it has printed.
    pub fn log(&self) -> String {
        fs::read_to_string(self.folder().join("log")).unwrap_or_default()
    }
}

fn merge(target: &mut Value, patch: Value) {
    let Value::Object(patch) = patch else { return *target = patch };
    if !target.is_object() {
        *target = json!({});
    }
    for (key, value) in patch {
        match value {
            Value::Null => _ = target.as_object_mut().unwrap().remove(&key),
            value => merge(&mut target[key], value),
        }
    }
}

impl Deref for Server {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            let last: Vec<_> = log.lines().rev().take(15).collect();
            eprintln!("The log of {} {:?}, newest first:\n{}", self.url(), self.args, last.join("\n"));
        }
        self.kill();
        if self.database.is_none() {
            // The last to leave a private Postgres stops it.
            drop(banyan_postgres::PrivatePostgres::join(&self.folder().join(".banyan/postgres")));
        }
    }
}
