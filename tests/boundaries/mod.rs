//! What keeps modules apart. Each test finds the modules by itself.

mod crates;
mod schemas;

pub(crate) use self::schemas::modest_login;
