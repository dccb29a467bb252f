//! pricing

use crate::lab::Lab;
use crate::report::Row;

pub(crate) async fn run(_: &Lab) -> Vec<Row> {
    Vec::new()
}
