//! `[storefront]` in the configuration.

use anyhow::ensure;
use serde::Deserialize;
use url::Url;

/// The text search configurations that every supported Postgres has.
const LANGUAGES: &str = "simple arabic danish dutch english finnish french german greek hungarian indonesian irish \
                         italian lithuanian nepali norwegian portuguese romanian russian spanish swedish tamil turkish";

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    /// Where buyers find the shop.
    pub public_url: Option<Url>,
    /// A product's page under `public_url`.
    pub product_path: String,
    pub language: String,
    pub cache_megabytes: u32,
}

impl Default for Settings {
    fn default() -> Self {
        let (product_path, language) = ("/products/{sku}".to_owned(), "english".to_owned());
        Self { public_url: None, product_path, language, cache_megabytes: 64 }
    }
}

impl Settings {
    pub(crate) fn check(&self) -> anyhow::Result<()> {
        let is_base =
            |url: &Url| matches!(url.scheme(), "http" | "https") && url.query().is_none() && url.fragment().is_none();
        ensure!(
            self.public_url.as_ref().is_none_or(is_base),
            "storefront.public_url must be like https://shop.example, with no query"
        );
        ensure!(
            self.product_path.starts_with('/') && self.product_path.contains("{sku}"),
            "storefront.product_path must start with / and hold {{sku}}"
        );
        ensure!(
            LANGUAGES.split(' ').any(|known| known == self.language),
            "storefront.language must be one of: {LANGUAGES}"
        );
        Ok(())
    }
}
