use banyan_postgres::PrivatePostgres;

use crate::support::{eventually, has_order, place_order, sql};

#[test]
fn a_database_is_created_once_under_exactly_its_name() {
    let postgres = PrivatePostgres::scratch().unwrap();
    let name = r#"Café "shop"/1?"#;
    let url = postgres.database(name).unwrap();
    place_order(&url);

    assert!(has_order(&postgres.database(name).unwrap()));
    assert_eq!(sql(&url, "SELECT current_database()::text"), name);
    assert_eq!(sql(&url, "SELECT lower('É')"), "é");
    assert!(postgres.database(&"x".repeat(64)).is_err());
}

#[test]
fn one_database_can_subscribe_to_another_by_its_url() {
    let postgres = PrivatePostgres::scratch().unwrap();
    let (source, target) = (postgres.database("source").unwrap(), postgres.database("target").unwrap());
    place_order(&source);
    sql(&source, "CREATE PUBLICATION orders FOR TABLE orders");
    // Within one cluster, a subscription that made its own slot would wait for itself.
    sql(&source, "SELECT slot_name::text FROM pg_create_logical_replication_slot('orders', 'pgoutput')");
    sql(&target, "CREATE TABLE orders (item text)");

    sql(
        &target,
        &format!("CREATE SUBSCRIPTION orders CONNECTION '{source}' PUBLICATION orders WITH (create_slot = false)"),
    );

    eventually("the order is copied", || has_order(&target));
}
