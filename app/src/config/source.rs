//! Where the configuration comes from: defaults, then the file, then the environment, then flags.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::{env, fs, io};

use anyhow::{Context, anyhow};
use banyan_platform::host::explain_setting;
use config::{ConfigError, Environment, File, FileFormat, Value};

use super::{Config, Written};
use crate::modules::MODULES;

#[derive(Clone)]
pub(crate) struct Source {
    pub file: PathBuf,
    /// A file that was asked for by name must exist.
    required: bool,
    pub listen: Option<SocketAddr>,
    pub workers: Option<bool>,
}

impl Source {
    pub(crate) fn new(file: Option<PathBuf>) -> Self {
        Self {
            required: file.is_some(),
            file: file.unwrap_or_else(|| "banyan.toml".into()),
            listen: None,
            workers: None,
        }
    }

    pub(crate) fn load(&self) -> anyhow::Result<Config> {
        self.parse(&self.read()?.unwrap_or_default())
    }

    /// Only what it takes to reach the server, which can then say what is wrong with the rest.
    pub(crate) fn load_access(&self) -> anyhow::Result<Config> {
        let mut sections = self.layers(&self.read()?.unwrap_or_default())?.into_table()?;
        sections.retain(|name, _| matches!(name.as_str(), "server" | "auth"));
        Value::from(sections).try_deserialize().map_err(|error| self.explain(error))
    }

    /// `None` if there is no file, and need be none.
    pub(super) fn read(&self) -> anyhow::Result<Option<String>> {
        match fs::read_to_string(&self.file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && !self.required => Ok(None),
            read => read.map(Some).with_context(|| format!("cannot read {}", self.file.display())),
        }
    }

    pub(super) fn parse(&self, text: &str) -> anyhow::Result<Config> {
        let root = self.layers(text)?;
        let (written, mut sections) = (Written::of(&root), root.into_table()?);
        let settings = MODULES.iter().filter_map(|module| sections.remove_entry(module.name)).collect();
        let config = Value::from(sections).try_deserialize().map_err(|error| self.explain(error))?;
        let config = Config { settings, written, ..config };
        config.check()?;
        Ok(config)
    }

    fn layers(&self, text: &str) -> anyhow::Result<Value> {
        let database_url = env::var("DATABASE_URL").ok().filter(|url| !url.is_empty());
        let database_url = database_url.map(|url| ("databases.main".to_owned(), url)).into_iter().collect();
        let layers = config::Config::builder()
            .add_source(File::from_str(text, FileFormat::Toml))
            .add_source(Environment::default().source(Some(database_url)))
            .add_source(Environment::with_prefix("BANYAN").separator("__"))
            .set_override_option("server.listen", self.listen.map(|address| address.to_string()))?
            .set_override_option("server.workers", self.workers)?;
        Ok(layers.build().map_err(|error| self.explain(error))?.cache)
    }

    fn explain(&self, error: ConfigError) -> anyhow::Error {
        match error {
            // The parser also quotes the line, which may hold a secret.
            ConfigError::FileParse { cause, .. } => {
                let message = cause.to_string();
                let lines: Vec<_> = message.lines().filter(|line| !line.contains(" |")).collect();
                anyhow!("{}: {}", self.file.display(), lines.join(": "))
            }
            other => anyhow!(explain_setting(&other)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_of_the_wrong_type_is_named_by_its_key_alone() {
        for (text, key) in [
            ("[postgres]\nreplicas = 'postgres://u:hunter2@db/shop'", "postgres.replicas"),
            ("[modules.orders]\nmode = 'hunter2'", "modules.orders.mode: is none of the choices"),
            ("[postgres]\npool_size = 'hunter2'", "postgres.pool_size"),
            ("[auth.staff]\npacking = 'a \"hunter2\" key'", "auth.staff.packing"),
            ("[auth]\njwks_url = '//u:hunter2@host'", "auth.jwks_url"),
        ] {
            let message = format!("{:#}", Source::new(None).parse(text).err().unwrap());
            assert!(message.contains(key) && !message.contains("hunter2"), "{message}");
        }
    }
}
