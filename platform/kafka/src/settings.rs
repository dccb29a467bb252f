use std::path::PathBuf;
use std::time::Duration;

use secrecy::SecretString;
use serde::Deserialize;

pub struct Settings {
    /// `host:port`, or several between commas.
    pub servers: String,
    /// Starts the name of every topic and consumer group.
    pub prefix: String,
    /// For a topic that has to be created.
    pub partitions: u16,
    /// Likewise.
    pub retention: Duration,
    /// The largest record that the brokers take.
    pub max_record_bytes: u32,
    pub tls: Tls,
    pub sasl: Option<Sasl>,
}

/// All files are PEM.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tls {
    pub enabled: bool,
    /// Trusted instead of the system's authorities.
    pub ca_file: Option<PathBuf>,
    /// With `key_file`, for brokers that ask for a client's certificate.
    pub certificate_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sasl {
    pub mechanism: Mechanism,
    pub username: String,
    pub password: SecretString,
}

#[derive(Clone, Copy, Deserialize)]
pub enum Mechanism {
    #[serde(rename = "PLAIN")]
    Plain,
    #[serde(rename = "SCRAM-SHA-256")]
    ScramSha256,
    #[serde(rename = "SCRAM-SHA-512")]
    ScramSha512,
}
