-- The smallest tables that could hold a shop's orders. All three baselines use them.
CREATE SCHEMA baseline;
SET search_path TO baseline;

CREATE TABLE catalog (item integer PRIMARY KEY, name text NOT NULL, pence bigint NOT NULL);
CREATE TABLE shelves (
    item integer PRIMARY KEY,
    units bigint NOT NULL DEFAULT 1000000000,
    held bigint NOT NULL DEFAULT 0,
    CHECK (held <= units)
) WITH (fillfactor = 50);

CREATE SEQUENCE sale_numbers;
CREATE TABLE sales (
    sale bigint PRIMARY KEY DEFAULT nextval('sale_numbers'),
    request uuid NOT NULL UNIQUE DEFAULT gen_random_uuid(),
    buyer integer NOT NULL,
    state text NOT NULL,
    placed timestamptz NOT NULL DEFAULT now()
) WITH (fillfactor = 70);
CREATE INDEX sales_of_buyer ON sales (buyer, sale);
CREATE TABLE sale_items (sale bigint, item integer, name text, pence bigint, units integer, PRIMARY KEY (sale, item));
CREATE TABLE holds (sale bigint PRIMARY KEY, items integer[] NOT NULL);
CREATE TABLE charges (sale bigint PRIMARY KEY, pence bigint NOT NULL, state text NOT NULL DEFAULT 'authorized');
CREATE TABLE shipments (sale bigint PRIMARY KEY, state text NOT NULL DEFAULT 'new');

CREATE TABLE messages (
    message bigserial PRIMARY KEY,
    sale bigint NOT NULL,
    topic text NOT NULL,
    body jsonb NOT NULL,
    sent timestamptz
);
CREATE INDEX unsent_messages ON messages (message) WHERE sent IS NULL;
CREATE TABLE receipts (message bigint PRIMARY KEY);

INSERT INTO catalog SELECT item, 'Product ' || item, 100 + item FROM generate_series(1, 1000) AS item;
INSERT INTO shelves (item) SELECT item FROM catalog;
ANALYZE catalog, shelves;
