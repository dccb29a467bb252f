-- The outbox saga as it is usually taught. Each of five messages is marked as sent, and is then
-- handled in a transaction that stores a receipt for it. No relay or broker is paid for.
\set x random(1, 333)
\set y random(334, 666)
\set z random(667, 1000)
\set buyer random(1, 100000)

BEGIN;
INSERT INTO sales (buyer, state) VALUES (:buyer, 'pending') RETURNING sale \gset
INSERT INTO sale_items SELECT :sale, item, name, pence, 1 FROM catalog WHERE item IN (:x, :y, :z);
INSERT INTO messages (sale, topic, body) VALUES (:sale, 'placed', jsonb_build_object('order_id', :sale::bigint))
    RETURNING message \gset
COMMIT;

UPDATE messages SET sent = now() WHERE message = :message;
BEGIN;
INSERT INTO receipts (message) VALUES (:message) ON CONFLICT DO NOTHING;
INSERT INTO holds (sale, items) VALUES (:sale, ARRAY[:x, :y, :z]::integer[]);
UPDATE shelves SET held = held + 1 WHERE item IN (:x, :y, :z);
INSERT INTO messages (sale, topic, body) VALUES (:sale, 'reserved', jsonb_build_object('order_id', :sale::bigint))
    RETURNING message \gset
COMMIT;

UPDATE messages SET sent = now() WHERE message = :message;
BEGIN;
INSERT INTO receipts (message) VALUES (:message) ON CONFLICT DO NOTHING;
UPDATE sales SET state = 'reserved' WHERE sale = :sale;
INSERT INTO messages (sale, topic, body) VALUES (:sale, 'payment_requested', jsonb_build_object('order_id', :sale::bigint))
    RETURNING message \gset
COMMIT;

UPDATE messages SET sent = now() WHERE message = :message;
BEGIN;
INSERT INTO receipts (message) VALUES (:message) ON CONFLICT DO NOTHING;
INSERT INTO charges (sale, pence) VALUES (:sale, 1000);
INSERT INTO messages (sale, topic, body) VALUES (:sale, 'authorized', jsonb_build_object('order_id', :sale::bigint))
    RETURNING message \gset
COMMIT;

UPDATE messages SET sent = now() WHERE message = :message;
BEGIN;
INSERT INTO receipts (message) VALUES (:message) ON CONFLICT DO NOTHING;
UPDATE sales SET state = 'confirmed' WHERE sale = :sale;
INSERT INTO messages (sale, topic, body) VALUES (:sale, 'confirmed', jsonb_build_object('order_id', :sale::bigint))
    RETURNING message \gset
COMMIT;

UPDATE messages SET sent = now() WHERE message = :message;
BEGIN;
INSERT INTO receipts (message) VALUES (:message) ON CONFLICT DO NOTHING;
INSERT INTO shipments (sale) VALUES (:sale);
COMMIT;
