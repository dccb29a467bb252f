-- `order_id` is the last order that was placed from it. If that was rejected, the cart is open again.
CREATE TABLE carts (
    id uuid PRIMARY KEY,
    order_id uuid,
    version bigint NOT NULL,
    expires_at timestamptz NOT NULL,
    currency text NOT NULL,
    customer_id text COLLATE "C" NOT NULL,
    lines json NOT NULL
);
CREATE INDEX ON carts (customer_id, id);
CREATE INDEX ON carts (expires_at);
