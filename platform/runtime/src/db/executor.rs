//! Lets a query run on `&Db` as it would on a pool, and on a [`Lease`] as on a connection.
//!
//! Rust compiles an `async fn` anew in each crate that awaits it. So the large ones here and in the
//! pool return boxed futures, and all modules share one copy of the driver.

use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt, TryFutureExt, TryStreamExt};
use sqlx::error::BoxDynError;
use sqlx::postgres::{PgArguments, PgQueryResult, PgRow, PgStatement, PgTypeInfo};
use sqlx::{Describe, Either, Error, Execute, Executor, PgConnection, Postgres, Result, SqlStr};

use super::Db;
use super::pool::Lease;

type Reply = Either<PgQueryResult, PgRow>;

/// A query in a form that can be sent again.
#[derive(Clone)]
struct Repeatable {
    arguments: Option<PgArguments>,
    persistent: bool,
    sql: SqlStr,
}

impl Repeatable {
    fn of<'q>(mut query: impl Execute<'q, Postgres>) -> Result<Self> {
        let arguments = query.take_arguments().map_err(Error::Encode)?;
        Ok(Self { arguments, persistent: query.persistent(), sql: query.sql() })
    }

    /// Reads all of the reply, so that a slow reader holds no connection.
    fn run(self, connection: &mut PgConnection) -> BoxFuture<'_, Result<Vec<Reply>>> {
        connection.fetch_many(self).try_collect().boxed()
    }

    fn run_alone(self, db: &Db) -> BoxFuture<'_, Result<Vec<Reply>>> {
        let attempt = move |mut lease: Lease| {
            let query = self.clone();
            async move { query.run(&mut lease).await.inspect(|_| lease.release()) }
        };
        db.route(attempt).boxed()
    }
}

fn each(replies: Result<BoxFuture<'_, Result<Vec<Reply>>>>) -> BoxStream<'_, Result<Reply>> {
    async move { Ok(stream::iter(replies?.await?).map(Ok)) }.try_flatten_stream().boxed()
}

fn first(mut rows: BoxStream<'_, Result<PgRow>>) -> BoxFuture<'_, Result<Option<PgRow>>> {
    async move { rows.try_next().await }.boxed()
}

impl Execute<'_, Postgres> for Repeatable {
    fn sql(self) -> SqlStr {
        self.sql
    }

    fn statement(&self) -> Option<&PgStatement> {
        None
    }

    fn take_arguments(&mut self) -> Result<Option<PgArguments>, BoxDynError> {
        Ok(self.arguments.take())
    }

    fn persistent(&self) -> bool {
        self.persistent
    }
}

impl<'c> Executor<'c> for &'c Db {
    type Database = Postgres;

    fn fetch_many<'e, 'q: 'e, E>(self, query: E) -> BoxStream<'e, Result<Reply>>
    where
        'c: 'e,
        E: 'q + Execute<'q, Postgres>,
    {
        each(Repeatable::of(query).map(|query| query.run_alone(self)))
    }

    fn fetch_optional<'e, 'q: 'e, E>(self, query: E) -> BoxFuture<'e, Result<Option<PgRow>>>
    where
        'c: 'e,
        E: 'q + Execute<'q, Postgres>,
    {
        first(self.fetch(query))
    }

    fn prepare_with<'e>(self, sql: SqlStr, parameters: &'e [PgTypeInfo]) -> BoxFuture<'e, Result<PgStatement>>
    where
        'c: 'e,
    {
        async move { self.pool().lease().await?.prepare_with(sql, parameters).await }.boxed()
    }

    fn describe<'e>(self, sql: SqlStr) -> BoxFuture<'e, Result<Describe<Postgres>>>
    where
        'c: 'e,
    {
        async move { self.pool().lease().await?.describe(sql).await }.boxed()
    }
}

impl<'c> Executor<'c> for &'c mut Lease {
    type Database = Postgres;

    fn fetch_many<'e, 'q: 'e, E>(self, query: E) -> BoxStream<'e, Result<Reply>>
    where
        'c: 'e,
        E: 'q + Execute<'q, Postgres>,
    {
        each(Repeatable::of(query).map(|query| query.run(self)))
    }

    fn fetch_optional<'e, 'q: 'e, E>(self, query: E) -> BoxFuture<'e, Result<Option<PgRow>>>
    where
        'c: 'e,
        E: 'q + Execute<'q, Postgres>,
    {
        first(self.fetch(query))
    }

    fn prepare_with<'e>(self, sql: SqlStr, parameters: &'e [PgTypeInfo]) -> BoxFuture<'e, Result<PgStatement>>
    where
        'c: 'e,
    {
        (**self).prepare_with(sql, parameters)
    }

    fn describe<'e>(self, sql: SqlStr) -> BoxFuture<'e, Result<Describe<Postgres>>>
    where
        'c: 'e,
    {
        (**self).describe(sql)
    }
}
