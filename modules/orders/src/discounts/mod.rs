//! Discount codes, and the count of their uses. What one is worth is for `pricing` to say.

pub(crate) mod routes;

use std::collections::HashMap;

use banyan_orders_api::DiscountCode;
use banyan_platform::db::{Db, Tx, column, json};
use banyan_platform::{Error, Result};
use sqlx::types::Json;

use crate::pricing::{Discount, Terms};

struct Row {
    code: DiscountCode,
    uses: i64,
    terms: Json<Terms>,
}

impl From<Row> for Discount {
    fn from(Row { code, uses, terms }: Row) -> Self {
        Self { code, uses, terms: terms.0 }
    }
}

/// A code as it is stored.
fn capitals(code: &DiscountCode) -> String {
    code.to_ascii_uppercase()
}

pub(crate) fn unknown() -> Error {
    Discount::refusal("is not known")
}

/// Discounts that are locked, so that their uses can be counted out.
pub(crate) struct Locked(HashMap<String, Discount>);

impl Locked {
    pub(crate) async fn take(tx: &mut Tx, codes: Vec<&DiscountCode>) -> Result<Self> {
        let codes: Vec<_> = codes.into_iter().map(capitals).collect();
        if codes.is_empty() {
            return Ok(Self(HashMap::new()));
        }
        let rows =
            sqlx::query_as!(Row, "SELECT * FROM discounts WHERE code = ANY($1) ORDER BY code FOR UPDATE", &codes);
        Ok(Self(rows.fetch_all(tx.conn()).await?.into_iter().map(|row| (row.code.to_string(), row.into())).collect()))
    }

    pub(crate) fn get(&mut self, code: &DiscountCode) -> Result<&mut Discount> {
        self.0.get_mut(&capitals(code)).ok_or_else(unknown)
    }

    pub(crate) async fn save(self, tx: &mut Tx) -> Result<()> {
        if !self.0.is_empty() {
            sqlx::query!(
                "UPDATE discounts SET uses = new.uses
                 FROM (SELECT unnest($1::text[]), unnest($2::bigint[])) AS new (code, uses)
                 WHERE discounts.code = new.code COLLATE \"C\"",
                &column(self.0.values(), |it| &it.code) as _,
                &column(self.0.values(), |it| it.uses),
            )
            .execute(tx.conn())
            .await?;
        }
        Ok(())
    }
}

/// Gives back one use for each time that a code is named.
pub(crate) async fn give_back(tx: &mut Tx, codes: Vec<&DiscountCode>) -> Result<()> {
    let mut locked = Locked::take(tx, codes.clone()).await?;
    for code in codes {
        // It may have been deleted since, or deleted and made again.
        if let Ok(discount) = locked.get(code) {
            discount.uses = (discount.uses - 1).max(0);
        }
    }
    locked.save(tx).await
}

pub(crate) async fn find(db: &Db, code: &DiscountCode) -> Result<Option<Discount>> {
    let row = sqlx::query_as!(Row, "SELECT * FROM discounts WHERE code = $1", capitals(code));
    Ok(row.fetch_optional(db).await?.map(Into::into))
}

async fn list(db: &Db, after: &str, limit: i64) -> Result<Vec<Discount>> {
    let rows = sqlx::query_as!(Row, "SELECT * FROM discounts WHERE code > $1 ORDER BY code LIMIT $2", after, limit);
    Ok(rows.fetch_all(db).await?.into_iter().map(Into::into).collect())
}

/// Also says whether the code is new.
async fn put(db: &Db, code: &DiscountCode, terms: Terms) -> Result<(Discount, bool)> {
    let row = sqlx::query!(
        r#"INSERT INTO discounts (code, terms) VALUES ($1, $2::text::json)
           ON CONFLICT (code) DO UPDATE SET terms = excluded.terms RETURNING code, uses, xmax = 0 AS "is_new!""#,
        capitals(code),
        json(&terms),
    );
    let row = row.fetch_one(db).await?;
    Ok((Discount { code: row.code, terms, uses: row.uses }, row.is_new))
}

async fn delete(db: &Db, code: &DiscountCode) -> Result<()> {
    sqlx::query!("DELETE FROM discounts WHERE code = $1", capitals(code)).execute(db).await?;
    Ok(())
}
