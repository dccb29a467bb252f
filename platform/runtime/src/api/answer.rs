use serde::{Deserialize, Serialize};
use utoipa::openapi::RefOr;
use utoipa::openapi::schema::{OneOf, Schema};
use utoipa::{PartialSchema, ToSchema};

use super::{Answers, Batch};
use crate::batch::Batcher;
use crate::{Error, Result};

/// How one item of a call ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer<T, R = Never> {
    Done(T),
    /// It did not happen, and asking again will not change that.
    Refused(R),
    /// It may or may not have happened. Ask again, or undo it.
    Unknown(String),
}

/// The refusal of an operation that has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Never {}

impl PartialSchema for Never {
    fn schema() -> RefOr<Schema> {
        Schema::OneOf(OneOf::new()).into()
    }
}

impl ToSchema for Never {}

impl<T, R> Answer<T, R> {
    /// For a caller that treats an unknown outcome as an outage.
    pub fn known(self) -> Result<Result<T, R>> {
        match self {
            Self::Done(done) => Ok(Ok(done)),
            Self::Refused(refusal) => Ok(Err(refusal)),
            Self::Unknown(why) => Err(Error::unavailable("a module did not answer").because(why)),
        }
    }

    pub fn map<U, S>(self, done: impl FnOnce(T) -> U, refused: impl FnOnce(R) -> S) -> Answer<U, S> {
        match self {
            Self::Done(reply) => Answer::Done(done(reply)),
            Self::Refused(refusal) => Answer::Refused(refused(refusal)),
            Self::Unknown(why) => Answer::Unknown(why),
        }
    }

    /// Gives every item of a call that failed as a whole the same unknown outcome.
    pub fn each(items: usize, outcome: Result<Answers<T, R>>) -> Answers<T, R> {
        outcome.unwrap_or_else(|error| (0..items).map(|_| error.clone().into()).collect())
    }
}

/// Serves an operation whose items gain nothing from sharing a statement, such as a [`Scan`](super::Scan).
pub async fn one_by_one<I, T, R, F>(batch: Batch<I>, serve: impl Fn(I) -> F) -> Answers<T, R>
where
    F: Future<Output = Result<T>>,
{
    let mut answers = Vec::with_capacity(batch.len());
    for request in batch {
        answers.push(serve(request.item).await.map_or_else(Answer::from, Answer::Done));
    }
    answers
}

/// The answer to a batch of one.
pub fn only<T, R>(mut answers: Answers<T, R>) -> Answer<T, R> {
    answers.pop().unwrap_or_else(|| Answer::Unknown("there was no answer".to_owned()))
}

impl<T> Answer<T> {
    pub fn done(self) -> Result<T> {
        self.known().map(|Ok(done)| done)
    }
}

impl<T, R> From<Result<T, R>> for Answer<T, R> {
    fn from(decision: Result<T, R>) -> Self {
        decision.map_or_else(Self::Refused, Self::Done)
    }
}

impl<T, R> From<Error> for Answer<T, R> {
    fn from(error: Error) -> Self {
        Self::Unknown(error.to_string())
    }
}

impl<I: Send + Sync + 'static, T: Send + 'static, R: Send + 'static> Batcher<I, Result<T, R>> {
    /// Serves an operation from work that does or refuses each item.
    pub async fn answer(&self, batch: Vec<I>) -> Answers<T, R> {
        self.submit_all(batch).await.into_iter().map(|reply| reply.map_or_else(Answer::from, Answer::from)).collect()
    }
}
