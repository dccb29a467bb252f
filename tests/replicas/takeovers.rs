//! What one replica leaves half done, the other finishes, once.

use banyan_testkit::{Halt, Takeover};

use crate::shop;

/// Nor may the halted replica repeat the work when it comes back.
async fn is_finished_once(mut takeover: Takeover, halt: Halt) {
    takeover.completes().await;
    let Takeover { halted, survivor, order, status } = &mut takeover;
    match halt {
        Halt::Kill => halted.start().await,
        Halt::Freeze => halted.signal("CONT"),
    }
    let next = halted.order(&[("A", 1)], "tok_ok").await.expect(201);
    halted.dispatch(&next, "ship").await.expect(200);
    halted.order_becomes(&next, "shipped").await;
    assert!(halted.stop().await.success());

    assert_eq!(survivor.history(order).await.matches(*status).count(), 1);
    assert_eq!(survivor.balance(&[]).await.values().sum::<usize>(), 2);
}

#[tokio::test]
async fn the_checkout_of_a_killed_replica_is_taken_over() {
    is_finished_once(Takeover::of_saga(shop().await, Halt::Kill).await, Halt::Kill).await;
}

#[tokio::test]
async fn the_checkout_of_a_frozen_replica_is_taken_over() {
    is_finished_once(Takeover::of_saga(shop().await, Halt::Freeze).await, Halt::Freeze).await;
}

#[tokio::test]
async fn the_subscription_of_a_killed_replica_is_taken_over() {
    is_finished_once(Takeover::of_subscription(shop().await, Halt::Kill).await, Halt::Kill).await;
}

#[tokio::test]
async fn the_subscription_of_a_frozen_replica_is_taken_over() {
    is_finished_once(Takeover::of_subscription(shop().await, Halt::Freeze).await, Halt::Freeze).await;
}
