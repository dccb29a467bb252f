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
--
-- The usual checkout is saved once, to confirm it. That changes no indexed column and finds room in
-- the same page, so it writes no index entry.
CREATE TABLE order_states (
    id uuid PRIMARY KEY,
    version bigint NOT NULL,
    refunded bigint NOT NULL DEFAULT 0,
    due_at timestamptz,
    -- Its saga has been saved or claimed, and is still running. Until then `placements` leads to it.
    is_tracked boolean NOT NULL DEFAULT false,
    status text COLLATE "C" NOT NULL,
    -- The status, except that a pending order is filed as confirmed already.
    filed_under text COLLATE "C" NOT NULL,
    reason text,
    saga text,
    history text NOT NULL
) WITH (fillfactor = 55, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 500000);
CREATE INDEX ON order_states (filed_under, id);
-- Each search for due sagas reads all of it, which is why dead entries must not pile up with the table's size.
CREATE INDEX ON order_states (id) WHERE is_tracked;

-- The range of each batch of new orders, until it is due and all of them have been saved or claimed.
CREATE TABLE placements (
    due_at timestamptz,
    first_id uuid,
    last_id uuid NOT NULL,
    PRIMARY KEY (due_at, first_id)
);

CREATE VIEW untracked_checkouts AS SELECT * FROM order_states WHERE saga IS NOT NULL AND NOT is_tracked;

-- The ranges of two replicas can overlap, so an order may stand twice. `OFFSET 0` keeps the planner
-- from turning the join round.
CREATE VIEW running_checkouts AS
    SELECT id, due_at, status, saga, history FROM order_states WHERE is_tracked
    UNION ALL
    SELECT id, placements.due_at, status, saga, history
    FROM placements, LATERAL (SELECT * FROM untracked_checkouts WHERE id BETWEEN first_id AND last_id OFFSET 0) AS placed;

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
