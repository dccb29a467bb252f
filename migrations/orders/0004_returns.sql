-- A return changes only under the lock of its order's state, so no unit is given back twice.
-- `state` is the whole return; the columns before it repeat what queries need.
CREATE TABLE returns (
    id uuid PRIMARY KEY,
    order_id uuid NOT NULL,
    idempotency_key uuid NOT NULL,
    fingerprint uuid NOT NULL,
    due_at timestamptz,
    status text COLLATE "C" NOT NULL,
    saga json,
    state json NOT NULL
);
CREATE INDEX ON returns (order_id, id);
CREATE INDEX ON returns (status, id);
