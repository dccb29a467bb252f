//! How long work waits when the replica that is doing it is killed or frozen, with its locks held.

use banyan_testkit::{Halt, Takeover};
use tokio::time::Instant;

use crate::lab::Lab;
use crate::report::Row;

const GOAL_SECONDS: f64 = 5.0;

pub(super) async fn run(lab: &Lab) -> Vec<Row> {
    let mut rows = Vec::new();
    for (halt, cause) in [(Halt::Kill, "kill -9"), (Halt::Freeze, "freeze")] {
        rows.push(time("a checkout", cause, Takeover::of_saga(lab.server().await, halt).await).await);
        rows.push(time("a subscription", cause, Takeover::of_subscription(lab.server().await, halt).await).await);
    }
    rows
}

async fn time(work: &str, cause: &str, takeover: Takeover) -> Row {
    let began = Instant::now();
    takeover.completes().await;
    Row::new(format!("Taking over {work} after a {cause}"), began.elapsed().as_secs_f64(), "s")
        .at_most(GOAL_SECONDS)
        .note(format!("until the order is {}", takeover.status))
}
