//! The rows of the Markdown table.

use std::fmt;

pub(crate) const HEADING: &str = "| Measure | Result | Goal | Met | Notes |\n| --- | --- | --- | --- | --- |";

pub(crate) struct Row {
    measure: String,
    value: f64,
    unit: &'static str,
    goal: Option<Goal>,
    notes: String,
}

enum Goal {
    AtLeast(f64),
    AtMost(f64),
}

impl Row {
    pub(crate) fn new(measure: impl Into<String>, value: f64, unit: &'static str) -> Self {
        Self { measure: measure.into(), value, unit, goal: None, notes: String::new() }
    }

    /// One rate as a multiple of another.
    pub(crate) fn ratio(measure: impl Into<String>, rate: f64, reference: f64) -> Self {
        Self::new(measure, rate / reference, "×").note(format!("{rate:.0}/s against {reference:.0}/s"))
    }

    pub(crate) fn at_least(self, goal: f64) -> Self {
        Self { goal: Some(Goal::AtLeast(goal)), ..self }
    }

    pub(crate) fn at_most(self, goal: f64) -> Self {
        Self { goal: Some(Goal::AtMost(goal)), ..self }
    }

    pub(crate) fn note(self, notes: impl Into<String>) -> Self {
        Self { notes: notes.into(), ..self }
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { measure, value, unit, notes, .. } = self;
        let verdict = |met| if met { "yes" } else { "**no**" };
        let (goal, met) = match self.goal {
            Some(Goal::AtLeast(goal)) => (format!("≥ {goal} {unit}"), verdict(*value >= goal)),
            Some(Goal::AtMost(goal)) => (format!("≤ {goal} {unit}"), verdict(*value <= goal)),
            None => (String::new(), ""),
        };
        let decimals = usize::from(*value < 100.0) + usize::from(*value < 10.0);
        write!(f, "| {measure} | {value:.decimals$} {unit} | {goal} | {met} | {notes} |")
    }
}
