use banyan_platform::Trace;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, from_value, json};

use super::*;
use crate::order::{Act, Aggregate, Buyer};
use crate::settings::Settings;

/// Pence, units and tax class.
pub(crate) type Goods = (i64, i64, Option<&'static str>);

/// In GBP, to Kent, with each unit weighing 400 g.
pub(crate) fn quote(goods: &[Goods], settings: &Settings, terms: Option<Value>) -> Result<Quote> {
    let currency = "GBP".parse().unwrap();
    let (mut lines, mut snapshots) = (Vec::new(), Snapshots::new());
    for (index, &(pence, units, class)) in goods.iter().enumerate() {
        let sku: Sku = index.to_string().parse().unwrap();
        let (title, prices) = ("T".parse().unwrap(), [Money::new(pence, currency).unwrap()].into());
        snapshots
            .insert(sku.clone(), Ok(Some(Snapshot { title, prices, tax_class: class.map(Into::into), grams: 400 })));
        lines.push(BasketLine { sku, quantity: units.try_into().unwrap() });
    }
    let discount =
        terms.map(|terms| Discount { code: "C".parse().unwrap(), terms: from_value(terms).unwrap(), uses: 0 });
    let destination = from_value(json!({"country": "GB", "region": "kent"})).unwrap();
    let basket = Basket {
        currency,
        lines: &lines,
        destination,
        destination_field: "to",
        shipping_method: None,
        discount: discount.as_ref(),
    };
    price(&basket, &snapshots, settings.tariff(), Time::UNIX_EPOCH)
}

pub(crate) fn order_of(quote: Quote) -> Aggregate {
    let address = from_value(json!({"name": "A", "line1": "B", "city": "C", "country": "GB"})).unwrap();
    let buyer = Buyer { customer_id: "c".parse().unwrap(), email: None, address };
    let act = Act { by: "customer".to_owned(), trace: Trace::start(), at: Time::UNIX_EPOCH };
    Aggregate::place(buyer, quote, from_value(json!("token")).unwrap(), act)
}

#[derive(Clone, Debug)]
pub(crate) struct Sale {
    goods: Vec<Goods>,
    included: bool,
    /// In hundredths of a percent. The class `zero` has no tax, and neither has shipping.
    rate: i32,
    shipping: u32,
    terms: Value,
}

impl Sale {
    pub(crate) fn any() -> impl Strategy<Value = Self> {
        let pence = prop_oneof![0..10_i64, 0..100_000_i64, 0..1_000_000_000_000_000_i64];
        let goods = vec((pence, 1..12_i64, prop::option::of(Just("zero"))), 1..8);
        let terms = prop_oneof![
            (0..=10_000).prop_map(|share| json!({"percent": f64::from(share) / 100.0})),
            (0..200_000).prop_map(|pence| json!({"amount": {"amount": pence, "currency": "GBP"}})),
        ];
        (goods, any::<bool>(), 0..=10_000, 0..1000_u32, terms)
            .prop_map(|(goods, included, rate, shipping, terms)| Self { goods, included, rate, shipping, terms })
    }

    pub(crate) fn quote(&self, taxes_shipping: bool) -> Quote {
        let percent = f64::from(self.rate) / 100.0;
        let rates = json!([
            {"country": "GB", "percent": percent},
            {"country": "GB", "class": "zero", "percent": 0},
            {"country": "GB", "class": "shipping", "percent": if taxes_shipping { percent } else { 0.0 }},
        ]);
        let settings = json!({
            "tax": {"included_in": [if self.included { "GBP" } else { "EUR" }], "rates": rates},
            "shipping": [{"method": "post", "currency": "GBP", "price": self.shipping}],
        });
        quote(&self.goods, &from_value(settings).unwrap(), Some(self.terms.clone())).unwrap()
    }
}

fn pence(share: Option<Money>) -> i128 {
    share.map_or(0, Money::amount).into()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2_000, ..ProptestConfig::default() })]

    #[test]
    fn shares_are_fair_and_add_up_to_the_minor_unit(sale in Sale::any()) {
        let it = sale.quote(false);
        let [subtotal, discount, shipping, tax, total] =
            [it.subtotal, it.discount, it.shipping, it.tax, it.total].map(|money| pence(Some(money)));
        let (rate, whole) = (i128::from(sale.rate), i128::from(10_000 + if sale.included { sale.rate } else { 0 }));
        let (mut costs, mut taxable) = (0, 0);
        for (line, (price, units, class)) in it.lines.iter().zip(&sale.goods) {
            let (cost, off) = (i128::from(price * units), pence(line.discount));
            prop_assert!(off <= cost && (off * subtotal - cost * discount).abs() <= subtotal);
            let base = if class.is_none() { cost - off } else { 0 };
            prop_assert!((pence(line.tax) * whole - base * rate).abs() < whole);
            (costs, taxable) = (costs + cost, taxable + base);
        }
        prop_assert_eq!(costs, subtotal);
        prop_assert_eq!(it.lines.iter().map(|line| pence(line.discount)).sum::<i128>(), discount);
        prop_assert_eq!(it.lines.iter().map(|line| pence(line.tax)).sum::<i128>(), tax);
        prop_assert!(2 * (tax * whole - taxable * rate).abs() <= whole, "the tax is rounded once");
        prop_assert_eq!(total, subtotal - discount + shipping + if sale.included { 0 } else { tax });
    }
}

#[test]
fn a_rate_for_the_class_beats_one_for_the_region() {
    let rates = json!([
        {"country": "GB", "percent": 20},
        {"country": "GB", "region": "KENT", "percent": 10},
        {"country": "GB", "class": "books", "percent": 5},
        {"country": "GB", "class": "food", "percent": 2},
        {"country": "GB", "region": "Kent", "class": "food", "percent": 1.125},
        {"country": "GB", "region": "Fife", "class": "books", "percent": 50},
        {"country": "FR", "class": "toys", "percent": 60},
    ]);
    let goods = [None, Some("toys"), Some("books"), Some("food")].map(|class| (8000, 1, class));
    let lines = quote(&goods, &from_value(json!({"tax": {"rates": rates}})).unwrap(), None).unwrap().lines;
    assert_eq!(lines.iter().map(|line| pence(line.tax)).collect::<Vec<_>>(), [800, 800, 400, 90]);
}

#[test]
fn a_rate_that_is_unclear_is_refused() {
    let rate = |percent| json!({"country": "GB", "percent": percent});
    for rates in [vec![rate(-1.0)], vec![rate(100.5)], vec![rate(1.00001)], vec![rate(5.0), rate(20.0)]] {
        assert!(from_value::<Settings>(json!({"tax": {"rates": rates}})).is_err(), "{rates:?}");
    }
}

#[test]
fn shipping_goes_by_weight_and_is_free_by_what_is_left_after_the_discount() {
    let settings = from_value(json!({"shipping": [
        {"method": "post", "currency": "GBP", "max_grams": 800, "price": 300},
        {"method": "post", "currency": "GBP", "max_grams": 8000, "price": 200, "per_kg": 100, "free_from": 1000},
        {"method": "air", "currency": "GBP", "countries": ["FR"], "price": 1},
    ]}))
    .unwrap();
    let cost = |units, percent| quote(&[(100, units, None)], &settings, Some(json!({"percent": percent})));
    let costs = [(2, 0), (3, 0), (5, 0), (6, 0), (10, 0), (10, 1), (21, 0)].map(|(units, off)| cost(units, off).ok());
    let expected = [Some(300), Some(400), Some(400), Some(500), Some(0), Some(600), None];
    assert_eq!(costs.map(|it| it.map(|it| it.shipping.amount())), expected);
}

#[test]
fn a_total_that_overflows_is_refused() {
    let taxed = from_value(json!({"tax": {"rates": [{"country": "GB", "percent": 20}]}})).unwrap();
    for goods in [(i64::MAX, 2, None), (i64::MAX, 1, None)] {
        assert_eq!(quote(&[goods], &taxed, None).unwrap_err().status(), 422);
    }
}
