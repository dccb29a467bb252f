//! Lets a query run on `&Db` as it would on a pool.

use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt, TryFutureExt, TryStreamExt};
use sqlx::error::BoxDynError;
use sqlx::postgres::{PgArguments, PgQueryResult, PgRow, PgStatement, PgTypeInfo};
use sqlx::{Describe, Either, Error, Execute, Executor, Postgres, Result, SqlStr};

use super::Db;
use super::pool::Lease;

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
    async fn run(self, mut lease: Lease) -> Result<Vec<Either<PgQueryResult, PgRow>>> {
        let replies = lease.fetch_many(self).try_collect().await?;
        lease.release();
        Ok(replies)
    }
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

    fn fetch_many<'e, 'q: 'e, E>(self, query: E) -> BoxStream<'e, Result<Either<PgQueryResult, PgRow>>>
    where
        'c: 'e,
        E: 'q + Execute<'q, Postgres>,
    {
        let query = Repeatable::of(query);
        let fetched = async move {
            let query = query?;
            let replies = self.route(|lease| query.clone().run(lease)).await?;
            Ok(stream::iter(replies).map(Ok))
        };
        fetched.try_flatten_stream().boxed()
    }

    fn fetch_optional<'e, 'q: 'e, E>(self, query: E) -> BoxFuture<'e, Result<Option<PgRow>>>
    where
        'c: 'e,
        E: 'q + Execute<'q, Postgres>,
    {
        let mut rows = self.fetch(query);
        async move { rows.try_next().await }.boxed()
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
