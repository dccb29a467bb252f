-- JSON is kept as text in the tables that a checkout writes: only this module reads it, and
-- Postgres would parse each value to check it. Cast it to `json` to look inside. The forms of
-- `lines` and `history` are in modules/orders/src/order/row.rs.

-- What was ordered, at the titles and prices of that moment. Only an erasure changes it.
-- `charges` holds the discount, shipping and tax, and is null where the total is just the lines.
-- An id begins with its time, so a range of ids is a year. The module makes each year's partition.
CREATE TABLE orders (
    id uuid PRIMARY KEY,
    idempotency_key uuid NOT NULL,
    created_at timestamptz NOT NULL,
    total bigint NOT NULL,
    currency text NOT NULL,
    customer_id text COLLATE "C" NOT NULL,
    email text COLLATE "C",
    shipping_address text NOT NULL,
    lines text NOT NULL,
    charges text
) PARTITION BY RANGE (id);
CREATE INDEX ON orders (customer_id, id);
CREATE INDEX ON orders (lower(email), id) WHERE email IS NOT NULL;
-- So that no order is ever refused for want of a partition.
CREATE TABLE orders_of_other_years PARTITION OF orders DEFAULT;

-- How each order stands, apart from `orders` so that a change rewrites neither its lines nor
-- their indexes. `saga` is null at rest. `due_at` is when any process may carry the saga on.
-- It is not partitioned, as every search for due sagas would then visit each year.
CREATE TABLE order_states (
    id uuid PRIMARY KEY,
    version bigint NOT NULL,
    refunded bigint NOT NULL DEFAULT 0,
    due_at timestamptz,
    status text COLLATE "C" NOT NULL,
    reason text,
    saga text,
    history text NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 500000);
-- Also finds the sagas that are due, which is why dead entries must not pile up with the table's size.
CREATE INDEX ON order_states (status, id);
-- Parcels that have left, and whose payment is still to be captured.
CREATE INDEX ON order_states (id) WHERE saga IS NOT NULL AND status IN ('shipped', 'delivered');

-- One branch for each of those indexes. A single index on `saga` would cost every checkout an entry.
CREATE VIEW running_checkouts AS
    SELECT * FROM order_states WHERE status IN ('pending', 'requires_action', 'cancelling')
    UNION ALL
    SELECT * FROM order_states WHERE saga IS NOT NULL AND status IN ('shipped', 'delivered');

CREATE VIEW live_orders AS SELECT * FROM orders JOIN order_states USING (id);

-- Old orders that are finished: one row each, and only the indexes that they still need.
CREATE TABLE archived_orders AS TABLE live_orders WITH NO DATA;
ALTER TABLE archived_orders ADD PRIMARY KEY (id);
CREATE INDEX ON archived_orders (customer_id, id);

CREATE VIEW whole_orders AS TABLE live_orders UNION ALL TABLE archived_orders;
CREATE VIEW order_ids AS SELECT id, customer_id FROM orders UNION ALL SELECT id, customer_id FROM archived_orders;

-- `key` is a digest of the caller and their Idempotency-Key; `fingerprint` is one of the request.
CREATE TABLE idempotency_keys (
    key uuid PRIMARY KEY,
    fingerprint uuid NOT NULL,
    order_id uuid NOT NULL
);

-- The newest order that each of the chores which walk through them all has done.
CREATE TABLE bookmarks (
    chore text PRIMARY KEY,
    order_id uuid NOT NULL DEFAULT '00000000-0000-0000-0000-000000000000'
);
INSERT INTO bookmarks (chore) VALUES ('expire_keys'), ('index_skus');
