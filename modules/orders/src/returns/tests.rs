use banyan_orders_api::{Return, ReturnStatus};
use banyan_platform::{Time, Trace};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::Case;
use super::rules::{Outcome, Receipt, ReturnRequest, Units};
use crate::order::{Act, Aggregate};
use crate::pricing::tests::{Sale, order_of};

const NOW: Time = Time::UNIX_EPOCH;

fn states(cases: &[Case]) -> Vec<Return> {
    cases.iter().map(|case| case.state.clone()).collect()
}

/// Asks for the order back, so many units at a time, until each line refuses.
fn request_all(order: &mut Aggregate, at_once: i64, act: &Act) -> Vec<Case> {
    let mut cases = Vec::new();
    for line in 0..order.order.lines.len() {
        for units in [at_once, 1] {
            let request =
                ReturnRequest { lines: vec![Units { line, quantity: units.try_into().unwrap() }], reason: None };
            while let Ok(case) = Case::request(order, &states(&cases), &request, act) {
                cases.push(case);
            }
        }
    }
    cases
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 300, ..ProptestConfig::default() })]

    #[test]
    fn however_an_order_comes_back_its_refunds_add_up_to_its_total(
        sale in Sale::any(),
        at_once in 1..5_i64,
        turns in vec(any::<u16>(), 100),
    ) {
        let (mut order, act) = (order_of(sale.quote(true)), Act { by: "staff".to_owned(), trace: Trace::start(), at: NOW });
        order.shipped(NOW);
        order.checkout = None;
        let mut cases = request_all(&mut order, at_once, &act);
        let mut arrivals: Vec<_> = (0..cases.len()).collect();
        arrivals.sort_by_key(|index| turns[*index]);
        for index in arrivals {
            let (all, case) = (states(&cases), &mut cases[index]);
            case.approve(&mut order, None, &act).unwrap();
            case.receive(&mut order, &all, &Receipt { refund_shipping: true, ..Receipt::default() }, &act).unwrap();
            while case.state.status != ReturnStatus::Refunded {
                case.advance(Outcome::Done, NOW);
            }
            case.report(&mut order, NOW).unwrap();
        }
        prop_assert_eq!(order.order.refunded, order.order.total);
    }
}
