use std::fs;
use std::os::unix::fs::MetadataExt;

use banyan_postgres::PrivatePostgres;

use crate::support::{Shop, sql, try_sql};

#[test]
fn the_server_is_durable_and_listens_on_loopback_only() {
    let postgres = PrivatePostgres::scratch().unwrap();

    for (setting, value) in [
        ("fsync", "on"),
        ("synchronous_commit", "on"),
        ("full_page_writes", "on"),
        ("listen_addresses", "127.0.0.1"),
        ("unix_socket_directories", ""),
        ("max_connections", "400"),
    ] {
        assert_eq!(sql(&postgres.url("postgres"), &format!("SHOW {setting}")), value, "{setting}");
    }
}

#[test]
fn other_users_can_neither_log_in_nor_read_the_password() {
    let shop = Shop::new();
    let postgres = shop.start();
    let url = postgres.url("postgres");
    let password = fs::read_to_string(shop.folder().join("cluster/password")).unwrap();

    let refusal = try_sql(&url.replace(password.trim(), "wrong"), "SELECT 'in'").unwrap_err();

    assert!(refusal.to_string().contains("password authentication failed"), "{refusal}");
    assert_eq!(sql(&url, "SELECT string_agg(DISTINCT auth_method, ',') FROM pg_hba_file_rules"), "scram-sha-256");
    assert!(!shop.log().contains(password.trim()));
    for path in ["..", ".", "server.log", "cluster", "cluster/data", "cluster/password"] {
        assert_eq!(shop.folder().join(path).metadata().unwrap().mode() & 0o077, 0, "{path}");
    }
    assert_ne!(shop.pid_file().metadata().unwrap().uid(), 0, "the server never runs as root");
}
