use std::fs;

use crate::support::{Holder, Shop, eventually, has_order, is_up, kill, place_order};

#[test]
fn the_server_outlives_a_signalled_holder_and_is_found_again() {
    let shop = Shop::new();
    // Not SIGINT, which a process ignores if a shell started the tests in the background.
    let url = Holder::of(&shop).end_with("TERM");
    let pid = shop.server_pid();
    place_order(&url);
    assert_eq!(Holder::of(&shop).end_with("KILL"), url);

    let postgres = shop.start();

    assert_eq!(shop.server_pid(), pid);
    assert!(has_order(&postgres.url("shop")));
    drop(postgres);
    assert!(!is_up(&url), "dead holders have no share");
}

#[test]
fn a_killed_server_comes_back_with_what_it_committed() {
    let shop = Shop::new();
    let url = Holder::of(&shop).end_with("KILL");
    place_order(&url);

    kill("KILL", &shop.server_pid());
    eventually("the server is down", || !is_up(&url));

    let _postgres = shop.start();
    assert!(has_order(&url));
}

#[test]
fn a_stale_pid_that_now_belongs_to_a_live_process_is_ignored() {
    let (shop, neighbour) = (Shop::new(), Shop::new());
    let url = shop.start().database("shop").unwrap();
    let other = neighbour.start();
    fs::copy(neighbour.pid_file(), shop.pid_file()).unwrap();

    let postgres = shop.start();

    assert!(is_up(&url));
    drop(postgres);
    assert!(is_up(&other.url("postgres")));
}

#[test]
fn a_half_created_cluster_is_started_over() {
    let shop = Shop::new();
    fs::create_dir_all(shop.folder().join("cluster.new/data/base")).unwrap();
    fs::write(shop.folder().join("cluster.new/password"), "half").unwrap();

    assert!(is_up(&shop.start().url("postgres")));
}

#[test]
fn restart_undoes_a_crash_and_leaves_a_running_server_alone() {
    let shop = Shop::new();
    let postgres = shop.start();
    let url = postgres.database("shop").unwrap();
    place_order(&url);

    postgres.crash().unwrap();
    assert!(!is_up(&url));
    postgres.restart().unwrap();
    assert!(has_order(&url));
    assert!(shop.log().contains("automatic recovery"));

    let pid = shop.server_pid();
    postgres.restart().unwrap();
    assert_eq!(shop.server_pid(), pid);
}
