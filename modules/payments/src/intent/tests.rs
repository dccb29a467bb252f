use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use uuid::Uuid;

use super::*;
use crate::gateway::RefundReport;

fn pence(amount: i64) -> Money {
    Money::new(amount, "GBP".parse().unwrap()).unwrap()
}

fn pending() -> Intent {
    let charge = Charge { order_id: OrderId::FIRST, amount: pence(500), token: PaymentToken::new("t").unwrap() };
    Intent::to_charge(&charge, Time::default())
}

fn heard(standing: Standing) -> Revision {
    Revision::Hear(Report::of("r".to_owned(), standing))
}

fn refund(key: u8, amount: i64, origin: Origin) -> Refund {
    Refund::new(Uuid::from_u128(key.into()), pence(amount), origin, Time::default())
}

fn outcome(refund: &Refund, status: RefundStatus) -> Revision {
    let report = RefundReport { id: Some(refund.id), reference: refund.id.to_string(), amount: refund.amount, status };
    Revision::Hear(Report { refunds: vec![report], ..Report::about("r".to_owned()) })
}

fn after(mut intent: Intent, revisions: impl IntoIterator<Item = Revision>) -> Intent {
    revisions.into_iter().for_each(|revision| intent.revise(&revision, Time::default()));
    intent
}

/// A revision, or the gateway's word on the nth refund.
fn steps() -> impl Strategy<Value = Result<Revision, (usize, RefundStatus)>> {
    use Standing::*;
    let standings = vec![Open, RequiresAction("act".to_owned()), Authorized, Captured(pence(500)), Closed];
    let origins = proptest::sample::select(vec![Origin::Order, Origin::Staff, Origin::Offline]);
    let statuses = proptest::sample::select(vec![RefundStatus::Pending, RefundStatus::Succeeded, RefundStatus::Failed]);
    prop_oneof![
        3 => proptest::sample::select(standings).prop_map(|standing| Ok(heard(standing))),
        1 => Just(Ok(Revision::Capture)),
        1 => Just(Ok(Revision::Withdraw)),
        4 => (0..6_u8, 0..400_i64, origins).prop_map(|(key, n, origin)| Ok(Revision::Refund(refund(key, n, origin)))),
        4 => (0..4_usize, statuses).prop_map(Err),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn no_order_of_requests_and_reports_loses_money(steps in vec(steps(), 0..30)) {
        let mut intent = pending();
        for step in steps {
            let on_nth = |(n, status): (usize, _)| intent.refunds.0.get(n).map(|refund| outcome(refund, status));
            let Some(revision) = step.map_or_else(on_nth, Some) else { continue };
            let before = intent.clone();
            intent = after(intent, [revision.clone()]);
            prop_assert_eq!(&after(intent.clone(), [revision]), &intent, "a repeat changes nothing");
            let (payment, sums) = (&intent.payment, intent.refunds.sums());
            prop_assert!(sums.refunded + sums.pending <= payment.captured.amount());
            prop_assert!(payment.refunded_by_staff.amount() <= payment.refunded.amount());
            prop_assert!(payment.captured.amount() >= before.payment.captured.amount());
            prop_assert!(intent.token.is_none() || payment.status == Pending);
            if matches!(before.payment.status, Declined | Voided) {
                prop_assert_eq!(payment, &before.payment);
            }
            match intent.refunded() {
                Refunded::Fully => prop_assert_eq!(payment.refunded, payment.captured),
                Refunded::Pending if intent.refund_requested => {
                    prop_assert!(intent.errand().is_some() || intent.is_unsettled(), "it is stranded");
                }
                Refunded::Pending | Refunded::Failed => {}
            }
        }
    }
}

#[test]
fn only_a_later_refund_by_staff_makes_good_one_that_failed() {
    let (asked, goodwill, transfer) =
        (refund(1, 100, Origin::Order), refund(2, 100, Origin::Offline), refund(3, 120, Origin::Offline));
    let failed = after(
        pending(),
        [
            heard(Standing::Captured(pence(500))),
            Revision::Refund(asked.clone()),
            outcome(&asked, RefundStatus::Succeeded),
            Revision::Refund(goodwill),
            outcome(&asked, RefundStatus::Failed),
        ],
    );
    assert_eq!((failed.refunded_part(&asked), failed.errand()), (Ok(Refunded::Failed), None));
    let made_good = after(failed, [Revision::Refund(transfer)]);
    assert_eq!(made_good.refunded_part(&asked), Ok(Refunded::Fully));
    assert_eq!((made_good.payment.refunded, made_good.payment.refunded_by_staff), (pence(220), pence(120)));
}
