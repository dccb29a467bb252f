use banyan_platform::Module;

/// Every business module in this binary.
pub(crate) const MODULES: &[Module] = &[
    banyan_catalog::MODULE,
    banyan_warehouse::MODULE,
    banyan_payments::MODULE,
    banyan_orders::MODULE,
    banyan_storefront::MODULE,
    banyan_integrations::MODULE,
];

pub(crate) fn find(name: &str) -> anyhow::Result<&'static Module> {
    MODULES.iter().find(|module| module.name == name).ok_or_else(|| {
        let names: Vec<_> = MODULES.iter().map(|module| module.name).collect();
        anyhow::anyhow!("there is no module `{name}`; the modules are {}", names.join(", "))
    })
}
