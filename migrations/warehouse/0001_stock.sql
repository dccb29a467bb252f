-- Half of each page stays free, so that the many updates of a row need no new index entry.
CREATE TABLE stock (
    sku text COLLATE "C" PRIMARY KEY,
    on_hand bigint NOT NULL,
    reserved bigint NOT NULL,
    -- Read only by the statement that sets it, as RETURNING cannot give an old value.
    reserved_before bigint,
    version bigint NOT NULL,
    policy text NOT NULL DEFAULT 'tracked',
    CONSTRAINT never_oversold CHECK (on_hand >= 0 AND reserved >= 0 AND (reserved <= on_hand OR policy <> 'tracked'))
) WITH (fillfactor = 50);

-- Each change of `on_hand` by staff or by a return. `idempotency_key` is null for a count, which is
-- safe to repeat.
CREATE TABLE adjustments (
    id uuid PRIMARY KEY,
    -- No foreign key, which would run a trigger on every change of stock. Its rows are never deleted.
    sku text COLLATE "C" NOT NULL,
    delta bigint NOT NULL,
    on_hand bigint NOT NULL,
    reason text,
    actor text NOT NULL,
    created_at timestamptz NOT NULL,
    idempotency_key uuid
);
CREATE INDEX ON adjustments (sku, id);
CREATE UNIQUE INDEX ON adjustments (idempotency_key) WHERE idempotency_key IS NOT NULL;

-- The one row on which an order's requests contend. A refusal and a release are kept too, so a
-- repeated request gets its first answer and a late one is refused. Here and in `shipments`, JSON
-- is kept as text, which Postgres need not parse, and without field names: a line is `[sku, quantity]`.
CREATE TABLE reservations (
    order_id uuid PRIMARY KEY,
    status text NOT NULL,
    lines text NOT NULL
);

-- An order has one shipment, which shares its id. It is written only under its reservation's lock.
CREATE TABLE shipments (
    order_id uuid PRIMARY KEY,
    version bigint NOT NULL,
    created_at timestamptz NOT NULL,
    status text NOT NULL,
    tracking_number text,
    address text
);
