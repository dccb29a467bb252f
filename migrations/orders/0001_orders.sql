-- What was ordered, at the titles and prices of that moment. Only an erasure changes it.
-- `charges` holds the discount, shipping and tax, and is null where the total is just the lines.
CREATE TABLE orders (
    id uuid PRIMARY KEY,
    idempotency_key uuid NOT NULL,
    created_at timestamptz NOT NULL,
    total bigint NOT NULL,
    currency text NOT NULL,
    customer_id text COLLATE "C" NOT NULL,
    email text COLLATE "C",
    shipping_address json NOT NULL,
    lines json NOT NULL,
    charges json
);
CREATE INDEX ON orders (customer_id, id);
CREATE INDEX ON orders (lower(email), id) WHERE email IS NOT NULL;

-- How each order stands, apart from `orders` so that a change rewrites neither its lines nor
-- their indexes. `saga` is null at rest. `due_at` is when any process may carry the saga on.
CREATE TABLE order_states (
    id uuid PRIMARY KEY,
    version bigint NOT NULL,
    refunded bigint NOT NULL DEFAULT 0,
    due_at timestamptz,
    status text COLLATE "C" NOT NULL,
    reason text,
    saga json,
    history json NOT NULL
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

-- `key` is a digest of the caller and their Idempotency-Key; `fingerprint` is one of the request.
CREATE TABLE idempotency_keys (
    key uuid PRIMARY KEY,
    fingerprint uuid NOT NULL,
    order_id uuid NOT NULL
);
