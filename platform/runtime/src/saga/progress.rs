//! Where one saga stands, and when it tries again.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::LEASE;
use crate::Time;
use crate::backoff::Backoff;

/// A step that has failed this often needs an operator's eye.
pub const ALERT_AFTER: u32 = 3;
const BETWEEN_TRIES: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(4) };

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress<Step> {
    pub step: Step,
    /// Attempts that did not finish the step, and how many of them failed. The others were told to wait.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub tries: u32,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub failures: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_error: Option<String>,
    /// Set by the first attempt that does not finish the step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deadline: Option<Time>,
    /// When any process may take the next attempt. `None` waits for an operator. Store it in a
    /// column of its own, by which due sagas are claimed.
    #[serde(skip)]
    pub due_at: Option<Time>,
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retry {
    Later,
    /// The step's deadline has passed.
    NoMore,
}

impl<Step> Progress<Step> {
    /// A step that the process which saves it takes at once. Any other may, once the lease is over.
    pub fn at(step: Step, now: Time) -> Self {
        Self { step, tries: 0, failures: 0, last_error: None, deadline: None, due_at: Some(now + LEASE) }
    }

    /// A step for whichever process looks first.
    pub fn due(step: Step, now: Time) -> Self {
        Self { due_at: Some(now), ..Self::at(step, now) }
    }

    pub(super) fn is_ready(&self) -> bool {
        self.tries == 0
    }

    pub fn fail(&mut self, error: String) {
        self.failures += 1;
        self.last_error = Some(error);
    }

    /// For a failure that trying again will not mend.
    pub fn wait_for_staff(&mut self, error: String) {
        self.fail(error);
        (self.tries, self.due_at) = (self.tries + 1, None);
    }

    /// Schedules another attempt, unless the step has used up its `patience`, which is counted from
    /// when its first attempt began. With no patience it is tried for ever.
    pub fn retry(&mut self, patience: Option<Duration>, began: Time, now: Time) -> Retry {
        self.tries += 1;
        self.deadline = self.deadline.or(patience.map(|patience| began + patience));
        let next = now + BETWEEN_TRIES.after(self.tries);
        self.due_at = match self.deadline {
            Some(deadline) if deadline <= now => None,
            Some(deadline) => Some(next.min(deadline)),
            None => Some(next),
        };
        if self.due_at.is_some() { Retry::Later } else { Retry::NoMore }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The waits, in seconds, of a step whose attempts all fail at once.
    fn waits(patience: Option<Duration>) -> Vec<f64> {
        let mut now = Time::UNIX_EPOCH;
        let (mut progress, mut waits) = (Progress::at((), now), Vec::new());
        while waits.len() < 100 && progress.retry(patience, now, now) == Retry::Later {
            let due = progress.due_at.unwrap();
            waits.push((due - now).as_seconds_f64());
            now = due;
        }
        waits
    }

    #[test]
    fn tries_come_after_about_1_2_4_4_seconds() {
        for (wait, about) in waits(None).into_iter().zip([1.0, 2.0, 4.0, 4.0, 4.0]) {
            assert!((about * 0.8..=about * 1.2).contains(&wait), "{wait} for {about}");
        }
    }

    #[test]
    fn the_last_try_is_at_the_deadline() {
        assert!((waits(Some(Duration::from_secs(30))).iter().sum::<f64>() - 30.0).abs() < 1e-6);
    }

    #[test]
    fn a_step_with_no_deadline_never_gives_up() {
        assert_eq!(waits(None).len(), 100);
    }
}
