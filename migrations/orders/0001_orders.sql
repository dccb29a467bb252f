-- What was ordered, at the titles and prices of that moment. It never changes.
CREATE TABLE orders (
    id uuid PRIMARY KEY,
    created_at timestamptz NOT NULL,
    total bigint NOT NULL,
    currency text NOT NULL,
    customer_id text COLLATE "C" NOT NULL,
    shipping_address json NOT NULL,
    lines json NOT NULL
);
CREATE INDEX ON orders (customer_id, id);

-- How each order stands, apart from `orders` so that a change rewrites neither its lines nor
-- their indexes. `saga` is null at rest. `due_at` is when any process may carry the saga on.
CREATE TABLE order_states (
    id uuid PRIMARY KEY,
    version bigint NOT NULL,
    due_at timestamptz,
    status text COLLATE "C" NOT NULL,
    reason text,
    saga json,
    history json NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 500000);
-- Also finds the sagas that are due, which is why dead entries must not pile up with the table's size.
CREATE INDEX ON order_states (status, id);

-- `key` is a digest of the caller and their Idempotency-Key; `fingerprint` is one of the request.
CREATE TABLE idempotency_keys (
    key uuid PRIMARY KEY,
    fingerprint uuid NOT NULL,
    order_id uuid NOT NULL
);
