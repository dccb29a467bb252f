-- `customer_id` is null once the erasure is done. `order_ids` are orders whose rows are erased, and
-- whose events and shipments are still to be.
CREATE TABLE erasures (
    id uuid PRIMARY KEY,
    requested_by text NOT NULL,
    customer_id text COLLATE "C",
    order_ids uuid[] NOT NULL DEFAULT '{}'
);
CREATE INDEX ON erasures (id) WHERE customer_id IS NOT NULL;
