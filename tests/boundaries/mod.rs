//! What keeps modules apart. Each test finds the modules by itself.

mod crates;
mod schemas;
