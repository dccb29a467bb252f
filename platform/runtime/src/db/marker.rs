//! The one row by which each copy of a schema says whether the module lives there.

use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use sqlx::{PgConnection, PgExecutor};
use utoipa::ToSchema;
use uuid::Uuid;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Marker {
    /// The same in every copy of one module, and different in another installation.
    pub lineage: Uuid,
    /// Rises by one with each move. Both ends of a move have the new one.
    pub epoch: u32,
    pub standing: Standing,
    pub moving: Option<Move>,
    /// The databases that hold a closed copy.
    pub old_copies: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Home,
    /// Closed, and being filled.
    Arriving {
        from: String,
    },
    /// Closed for good.
    Left {
        to: String,
    },
}

/// A move that is under way, or was interrupted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[schema(as = DataMove)]
pub struct Move {
    pub id: Uuid,
    pub from: String,
    pub to: String,
    pub step: Step,
    /// How much of the step is done.
    pub percent: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = DataMoveStep)]
pub enum Step {
    Preparing,
    Copying,
    Verifying,
    Switching,
    /// The module is in its new database, and the replication is still to be removed.
    Tidying,
}

/// Where a module's data is, for an operator.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Residence {
    /// Its name in `[databases]`.
    pub database: String,
    /// How many times the module has moved.
    pub epoch: u32,
    pub moving: Option<Move>,
    /// The databases in which `banyan data drop-old` has something to delete.
    pub old_copies: Vec<String>,
}

impl Marker {
    pub(super) fn first() -> Self {
        Self { lineage: Uuid::new_v4(), epoch: 0, standing: Standing::Home, moving: None, old_copies: Vec::new() }
    }

    /// Of the schema on the search path.
    pub async fn read(executor: impl PgExecutor<'_>) -> sqlx::Result<Self> {
        let Json(marker) = sqlx::query_scalar("SELECT marker FROM _residence").fetch_one(executor).await?;
        Ok(marker)
    }

    pub async fn write(&self, connection: &mut PgConnection) -> sqlx::Result<()> {
        sqlx::query("UPDATE _residence SET marker = $1").bind(Json(self)).execute(connection).await.map(drop)
    }

    /// Whether tables may be made or changed: replication carries rows, and would miss that.
    pub(super) fn is_settled(&self) -> bool {
        self.standing == Standing::Home && self.moving.is_none()
    }

    /// Orders markers by how much they know. A copy that is arriving may never be opened.
    pub(super) fn authority(&self) -> impl Ord + use<> {
        (!matches!(self.standing, Standing::Arriving { .. }), self.epoch, self.standing == Standing::Home)
    }

    /// Whether this copy was closed by the very move that filled `next`.
    pub(super) fn hands_over_to(&self, next: &Self) -> bool {
        let id = |marker: &Self| marker.moving.as_ref().map(|moving| moving.id);
        matches!((&self.standing, &next.standing), (Standing::Left { .. }, Standing::Arriving { .. }))
            && id(self) == id(next)
    }
}
