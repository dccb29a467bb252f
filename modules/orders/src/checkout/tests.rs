//! Runs the rules against a model of the warehouse and payments, in which any attempt can fail
//! before or after it has taken effect, and a crash can lose whatever was not saved.

use std::sync::LazyLock;
use std::time::Duration;

use banyan_orders_api::OrderStatus::{Cancelled, Confirmed, Pending, Rejected, RequiresAction, Shipped};
use banyan_orders_api::Reason;
use banyan_platform::saga::Then;
use banyan_platform::{Time, Trace};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::Step;
use super::rules::{Attempt, Outcome};
use crate::order::{Act, Aggregate, NotAllowed};
use crate::pricing::tests::{order_of, quote};
use crate::settings::Settings;

#[derive(Clone, Copy, Debug)]
enum Mishap {
    None,
    RequestLost,
    ReplyLost,
    /// The request is delivered only after the order has come to rest.
    RequestDelayed,
    Crash,
    Cancel,
}

#[derive(Debug, Default)]
struct World {
    in_stock: bool,
    card_is_good: bool,
    holds_stock: bool,
    holds_money: bool,
    has_shipment: bool,
    released: bool,
    refunded: bool,
}

impl World {
    fn take(&mut self, step: Step) -> Outcome {
        match step {
            Step::Reserve if !self.in_stock => return Outcome::Refused,
            Step::Charge if !self.card_is_good => return Outcome::Refused,
            Step::Reserve | Step::RequestShipment if self.released => return Outcome::Overtaken,
            Step::Charge if self.refunded => return Outcome::Overtaken,
            Step::Reserve => self.holds_stock = true,
            Step::Charge | Step::Capture => self.holds_money = true,
            Step::RequestShipment => self.has_shipment = true,
            Step::Release => (self.released, self.holds_stock, self.has_shipment) = (true, false, false),
            Step::Refund => (self.refunded, self.holds_money) = (true, false),
        }
        Outcome::Done
    }
}

fn act(at: Time) -> Act {
    Act { by: "customer".to_owned(), trace: Trace::start(), at }
}

fn placed(pence: i64) -> Aggregate {
    order_of(quote(&[(pence, 1, None)], &Settings::default(), None).unwrap())
}

fn attempt(seconds: u64) -> Attempt<'static> {
    static SETTINGS: LazyLock<Settings> = LazyLock::new(Settings::default);
    let at = Time::UNIX_EPOCH + Duration::from_secs(seconds);
    Attempt { began: at, ended: at, settings: &SETTINGS }
}

fn unknown() -> Outcome {
    Outcome::Failed("down".to_owned())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 4_000, ..ProptestConfig::default() })]

    #[test]
    fn an_order_comes_to_rest_holding_everything_or_nothing(
        (in_stock, card_is_good, pence) in (prop::bool::weighted(0.8), prop::bool::weighted(0.8), 0..4_i64),
        mishaps in vec(proptest::sample::select(&[
            Mishap::None, Mishap::None, Mishap::RequestLost, Mishap::ReplyLost, Mishap::RequestDelayed, Mishap::Crash,
            Mishap::Cancel,
        ][..]), 0..12),
    ) {
        let mut world = World { in_stock, card_is_good, ..World::default() };
        let (mut order, mut delayed) = (placed(pence), Vec::new());
        let mut saved = order.clone();
        let mishaps = mishaps.into_iter().chain([Mishap::None; 6]);
        for (mishap, attempt) in mishaps.zip((0..).map(|turn| attempt(turn * 20))) {
            if let Mishap::Cancel = mishap {
                saved.cancel(act(attempt.began)).unwrap();
                order = saved.clone();
            }
            let Some(step) = order.checkout.as_ref().map(|checkout| checkout.progress.step) else { continue };
            let outcome = if matches!(mishap, Mishap::RequestLost | Mishap::RequestDelayed) { unknown() } else { world.take(step) };
            delayed.extend(matches!(mishap, Mishap::RequestDelayed).then_some(step));
            let then = order.advance(if let Mishap::ReplyLost = mishap { unknown() } else { outcome }, attempt);
            match (mishap, then) {
                (Mishap::Crash, _) => order = saved.clone(),
                (_, Then::Save) => saved = order.clone(),
                (_, Then::GoOn) => {}
            }
        }
        delayed.into_iter().for_each(|step| _ = world.take(step));

        prop_assert_eq!(&saved.checkout, &None);
        prop_assert!(matches!(saved.order.status, Confirmed | Rejected | Cancelled));
        let sold = saved.order.status == Confirmed;
        prop_assert_eq!((world.holds_stock, world.has_shipment, world.holds_money), (sold, sold, sold && pence > 0));
    }
}

#[test]
fn a_step_is_given_up_30_seconds_after_its_first_attempt() {
    let mut order = placed(100);
    for (seconds, step) in [(100, Step::Reserve), (129, Step::Reserve), (130, Step::Release)] {
        order.advance(unknown(), attempt(seconds));
        assert_eq!(order.checkout.as_ref().unwrap().progress.step, step);
    }
    assert_eq!((order.order.status, order.order.reason), (Pending, None));
}

#[test]
fn a_shipment_that_cannot_be_requested_waits_for_staff() {
    let mut order = placed(100);
    for (seconds, outcome) in [(0, Outcome::Done), (0, Outcome::Done), (0, unknown()), (300, unknown())] {
        order.advance(outcome, attempt(seconds));
    }
    let progress = order.checkout.clone().unwrap().progress;
    assert_eq!((progress.step, progress.due_at), (Step::RequestShipment, None));

    order.retry(act(attempt(400).began)).unwrap();
    assert_eq!(order.checkout.unwrap().progress.due_at, Some(attempt(400).began));
}

#[test]
fn a_buyer_has_15_minutes_to_act() {
    let mut order = placed(100);
    order.advance(Outcome::Done, attempt(0));
    for (seconds, status) in [(0, RequiresAction), (899, RequiresAction), (900, Pending)] {
        order.advance(Outcome::NeedsBuyer("secret".to_owned()), attempt(seconds));
        assert_eq!(order.order.status, status);
    }
    order.advance(Outcome::Done, attempt(900));
    order.advance(Outcome::Done, attempt(900));
    assert_eq!((order.order.status, order.order.reason), (Rejected, Some(Reason::TimedOut)));
}

#[test]
fn a_retry_by_staff_does_not_cut_the_buyers_time_short() {
    let needs_buyer = || Outcome::NeedsBuyer("secret".to_owned());
    for first_attempt in [needs_buyer(), unknown()] {
        let mut order = placed(100);
        order.advance(Outcome::Done, attempt(0));
        order.advance(needs_buyer(), attempt(0));
        order.retry(act(attempt(10).began)).unwrap();
        order.advance(first_attempt, attempt(10));
        order.advance(needs_buyer(), attempt(899));
        assert_eq!(order.order.status, RequiresAction);
    }
}

#[test]
fn a_parcel_that_leaves_is_captured_unless_it_is_known_to_be_paid() {
    let step = |order: &Aggregate| order.checkout.as_ref().map(|checkout| checkout.progress.step);
    for (pence, outcomes, expected) in [
        (100, &[Outcome::Done, Outcome::Done, Outcome::Done][..], None),
        (100, &[Outcome::Done, Outcome::Authorized, Outcome::Done], Some(Step::Capture)),
        (100, &[], Some(Step::Capture)),
        (0, &[], None),
    ] {
        let mut order = placed(pence);
        outcomes.iter().for_each(|outcome| _ = order.advance(outcome.clone(), attempt(0)));
        let mut too_late = order.clone();
        too_late.cancel(act(attempt(1).began)).unwrap();
        too_late.advance(Outcome::Refused, attempt(1));
        order.delivered(attempt(1).began);
        assert_eq!((step(&order), step(&too_late), too_late.order.status), (expected, expected, Shipped));
    }
}

#[test]
fn a_capture_that_is_refused_waits_for_staff_to_settle_it() {
    let (mut order, now) = (placed(100), attempt(0).began);
    order.shipped(now);
    order.advance(unknown(), attempt(0));
    assert_eq!(order.settle(act(now)), Err(NotAllowed::NothingToSettle), "the money may yet be taken");
    order.advance(Outcome::Refused, attempt(0));
    assert_eq!(order.checkout.as_ref().unwrap().progress.due_at, None);
    order.settle(act(now)).unwrap();
    assert_eq!((order.order.status, order.order.settled_by_staff, order.checkout), (Shipped, true, None));
}
