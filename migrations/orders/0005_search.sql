-- Which orders hold a SKU: one row for a run of orders, written in bulk some time after them, so
-- that a checkout pays for no index entry a line. `order_ids` is 16 bytes an order, oldest first.
CREATE TABLE sku_index (
    sku text COLLATE "C",
    first_order_id uuid,
    order_ids bytea NOT NULL,
    PRIMARY KEY (sku, first_order_id)
);
