-- A shop with no modules: a whole order of three lines is one transaction, and publishes nothing.
\set x random(1, 333)
\set y random(334, 666)
\set z random(667, 1000)
\set buyer random(1, 100000)

BEGIN;
INSERT INTO sales (buyer, state) VALUES (:buyer, 'confirmed') RETURNING sale \gset
INSERT INTO sale_items SELECT :sale, item, name, pence, 1 FROM catalog WHERE item IN (:x, :y, :z);
INSERT INTO holds (sale, items) VALUES (:sale, ARRAY[:x, :y, :z]::integer[]);
INSERT INTO charges (sale, pence) VALUES (:sale, 1000);
INSERT INTO shipments (sale) VALUES (:sale);
-- Last, so that the contended rows are locked for the shortest time.
UPDATE shelves SET held = held + 1 WHERE item IN (:x, :y, :z);
COMMIT;
