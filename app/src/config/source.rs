//! Where the configuration comes from: defaults, then the file, then the environment, then flags.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::{env, fs, io};

use anyhow::{Context, anyhow};
use config::{ConfigError, Environment, File, FileFormat, Value};

use super::Config;
use crate::modules::MODULES;

#[derive(Clone)]
pub(crate) struct Source {
    pub file: PathBuf,
    /// A file that was asked for by name must exist.
    required: bool,
    pub listen: Option<SocketAddr>,
}

impl Source {
    pub(crate) fn new(file: Option<PathBuf>) -> Self {
        Self { required: file.is_some(), file: file.unwrap_or_else(|| "banyan.toml".into()), listen: None }
    }

    pub(crate) fn load(&self) -> anyhow::Result<Config> {
        let text = match fs::read_to_string(&self.file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && !self.required => String::new(),
            read => read.with_context(|| format!("cannot read {}", self.file.display()))?,
        };
        let database_url = env::var("DATABASE_URL").ok().filter(|url| !url.is_empty());
        let database_url = database_url.map(|url| ("databases.main".to_owned(), url)).into_iter().collect();
        let layers = config::Config::builder()
            .add_source(File::from_str(&text, FileFormat::Toml))
            .add_source(Environment::default().source(Some(database_url)))
            .add_source(Environment::with_prefix("BANYAN").separator("__"))
            .set_override_option("server.listen", self.listen.map(|address| address.to_string()))?;

        let mut sections = layers.build().map_err(|error| self.explain(error))?.cache.into_table()?;
        let settings = MODULES.iter().filter_map(|module| sections.remove_entry(module.name)).collect();
        let config = Value::from(sections).try_deserialize().map_err(|error| self.explain(error))?;
        let config = Config { settings, ..config };
        config.check()?;
        Ok(config)
    }

    fn explain(&self, error: ConfigError) -> anyhow::Error {
        match error {
            // The parser also quotes the line, which may hold a secret.
            ConfigError::FileParse { cause, .. } => {
                let message = cause.to_string();
                let lines: Vec<_> = message.lines().filter(|line| !line.contains(" |")).collect();
                anyhow!("{}: {}", self.file.display(), lines.join(": "))
            }
            ConfigError::At { error, key: Some(key), .. } => anyhow!("{key}: {error}"),
            other => anyhow!(other),
        }
    }
}
