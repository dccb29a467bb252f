-- The saga's six transactions, each for 64 orders of three lines, with no marks and no receipts:
-- the ceiling for any saga that keeps these tables.
\set item random(1, 800)
SELECT nextval('sale_numbers') * 64 AS low \gset
\set high :low + 63

BEGIN;
INSERT INTO sales (sale, buyer, state) SELECT sale, (random() * 100000)::integer, 'pending'
    FROM generate_series(:low::bigint, :high::bigint) AS sale;
INSERT INTO sale_items SELECT :low::bigint + (item - :item) / 3, item, name, pence, 1
    FROM catalog WHERE item BETWEEN :item AND :item + 191;
INSERT INTO messages (sale, topic, body, sent) SELECT sale, 'placed', jsonb_build_object('order_id', sale), now()
    FROM generate_series(:low::bigint, :high::bigint) AS sale;
COMMIT;

BEGIN;
INSERT INTO holds (sale, items) SELECT sale, ARRAY[1, 2, 3] FROM generate_series(:low::bigint, :high::bigint) AS sale;
INSERT INTO messages (sale, topic, body, sent) SELECT sale, 'reserved', jsonb_build_object('order_id', sale), now()
    FROM generate_series(:low::bigint, :high::bigint) AS sale;
UPDATE shelves SET held = held + 1
    WHERE item IN (SELECT item FROM shelves WHERE item BETWEEN :item AND :item + 191 ORDER BY item FOR UPDATE);
COMMIT;

BEGIN;
UPDATE sales SET state = 'reserved' WHERE sale BETWEEN :low AND :high;
INSERT INTO messages (sale, topic, body, sent) SELECT sale, 'payment_requested', jsonb_build_object('order_id', sale), now()
    FROM generate_series(:low::bigint, :high::bigint) AS sale;
COMMIT;

BEGIN;
INSERT INTO charges (sale, pence) SELECT sale, 1000 FROM generate_series(:low::bigint, :high::bigint) AS sale;
INSERT INTO messages (sale, topic, body, sent) SELECT sale, 'authorized', jsonb_build_object('order_id', sale), now()
    FROM generate_series(:low::bigint, :high::bigint) AS sale;
COMMIT;

BEGIN;
UPDATE sales SET state = 'confirmed' WHERE sale BETWEEN :low AND :high;
INSERT INTO messages (sale, topic, body, sent) SELECT sale, 'confirmed', jsonb_build_object('order_id', sale), now()
    FROM generate_series(:low::bigint, :high::bigint) AS sale;
COMMIT;

INSERT INTO shipments (sale) SELECT sale FROM generate_series(:low::bigint, :high::bigint) AS sale;
