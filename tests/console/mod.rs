//! The console: its sessions over plain HTTP, and its pages in a browser.

mod browser;
mod pages;
mod sessions;
