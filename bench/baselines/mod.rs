//! What this Postgres does with bare SQL and no application, as `pgbench` measures it.

use tokio::process::Command;

use crate::lab::Lab;

pub(crate) struct Baseline {
    /// Also the name of its script.
    pub name: &'static str,
    clients: u32,
}

pub(crate) const TEXTBOOK_SAGA: Baseline = Baseline { name: "textbook-saga", clients: 16 };
pub(crate) const NO_BOUNDARIES: Baseline = Baseline { name: "no-boundaries", clients: 16 };
pub(crate) const BATCHED_SAGA: Baseline = Baseline { name: "batched-saga", clients: 4 };

impl Baseline {
    /// Orders a second, counted by the shipments that the run left.
    pub(crate) async fn rate(&self, lab: &Lab) -> f64 {
        let database = lab.empty_database().await;
        database.sql(include_str!("schema.sql")).await;
        let output = Command::new("pgbench")
            .args(["--no-vacuum", "--protocol=prepared", "--jobs=2"])
            .args([format!("--client={}", self.clients), format!("--time={}", lab.seconds)])
            .arg(format!("--file={}/../bench/baselines/{}.sql", env!("CARGO_MANIFEST_DIR"), self.name))
            .arg(&database.url)
            // Like Banyan, it must not keep a plan that was made for an empty table.
            .env("PGOPTIONS", "-c search_path=baseline -c enable_seqscan=off -c synchronous_commit=on")
            .output()
            .await
            .expect("pgbench is on PATH");
        assert!(output.status.success(), "pgbench failed: {}", String::from_utf8_lossy(&output.stderr));

        let report = String::from_utf8(output.stdout).unwrap();
        let figure = |label: &str| -> f64 {
            let rest = report.lines().find_map(|line| line.strip_prefix(label)).unwrap();
            rest.split(' ').next().unwrap().parse().unwrap()
        };
        let seconds = figure("number of transactions actually processed: ") / figure("tps = ");
        database.number("SELECT count(*) FROM baseline.shipments").await as f64 / seconds
    }
}
