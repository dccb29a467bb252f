use std::net::TcpListener;
use std::{fs, thread};

use banyan_postgres::PrivatePostgres;

use crate::support::{Holder, Shop, eventually, has_order, is_up, place_order, try_sql};

#[test]
fn the_last_share_stops_the_cluster_which_keeps_its_data_and_address() {
    let shop = Shop::new();
    let first = shop.start();
    let url = first.database("shop").unwrap();
    place_order(&url);
    let second = PrivatePostgres::join(&shop.folder()).unwrap().unwrap();

    drop(first);
    assert!(is_up(&url));
    drop(second);
    assert!(!is_up(&url));

    let again = shop.start();
    assert_eq!(again.url("shop"), url);
    assert!(has_order(&url));
    assert!(!shop.log().contains("automatic recovery"));
}

#[test]
fn processes_that_start_at_once_share_one_cluster() {
    let shop = Shop::new();

    let holders = thread::scope(|scope| [(); 4].map(|()| scope.spawn(|| Holder::of(&shop))).map(|t| t.join().unwrap()));

    let ours = shop.start();
    assert_eq!(holders.map(|holder| holder.end_with("KILL")), [(); 4].map(|()| ours.url("shop")));
    assert_eq!(shop.log().matches("ready to accept connections").count(), 1);
}

#[test]
fn joining_never_creates_a_cluster() {
    let shop = Shop::new();

    assert!(PrivatePostgres::join(&shop.folder()).unwrap().is_none());
    assert!(!shop.folder().exists());
    fs::create_dir(shop.folder()).unwrap();
    assert!(PrivatePostgres::join(&shop.folder()).unwrap().is_none());
}

#[test]
fn deleting_the_folder_gives_a_fresh_shop() {
    let shop = Shop::new();
    place_order(&shop.start().database("shop").unwrap());

    fs::remove_dir_all(shop.folder()).unwrap();

    assert!(!has_order(&shop.start().database("shop").unwrap()));
}

#[test]
fn a_taken_port_moves_a_start_but_fails_a_restart() {
    let shop = Shop::new();
    let postgres = shop.start();
    let old_url = postgres.database("shop").unwrap();
    place_order(&old_url);
    postgres.crash().unwrap();
    let port = fs::read_to_string(shop.folder().join("port")).unwrap();
    let _squatter = TcpListener::bind(format!("127.0.0.1:{}", port.trim())).unwrap();

    let error = postgres.restart().unwrap_err().to_string();
    assert!(error.contains("could not create any TCP/IP sockets"), "{error}");

    let moved = shop.start();
    assert_ne!(moved.url("shop"), old_url);
    assert!(has_order(&moved.url("shop")));
    assert!(postgres.restart().unwrap_err().to_string().contains("has moved"));
}

#[test]
fn data_of_another_major_version_says_what_to_install() {
    let shop = Shop::new();
    fs::create_dir_all(shop.folder().join("cluster/data")).unwrap();
    fs::write(shop.folder().join("cluster/data/PG_VERSION"), "99\n").unwrap();

    let error = PrivatePostgres::start(&shop.folder()).err().unwrap();

    assert!(format!("{error:#}").contains("install Postgres 99"), "{error:#}");
}

#[test]
fn a_scratch_cluster_ends_with_its_value() {
    let shop = Shop::new();

    let url = Holder::of_scratch_in(&shop).finish();

    assert!(!is_up(&url));
    assert_eq!(fs::read_dir(shop.path()).unwrap().count(), 0);
}

#[test]
fn a_scratch_cluster_ends_with_its_process() {
    let shop = Shop::new();
    let holder = Holder::of_scratch_in(&shop);
    assert!(is_up(&holder.url));
    assert_eq!(fs::read_dir(shop.path()).unwrap().count(), 1);

    let url = holder.end_with("KILL");

    eventually("the port is closed", || matches!(try_sql(&url, "SELECT 'up'"), Err(sqlx::Error::Io(_))));
    eventually("the folder is gone", || fs::read_dir(shop.path()).unwrap().count() == 0);
}
