-- An order has one payment, which shares its id. The row is committed before the gateway is
-- called, and a charge and its refund contend on it, so a charge that comes late is refused.
-- Half of each page stays free for the update that records the gateway's answer.
CREATE TABLE payments (
    order_id uuid PRIMARY KEY,
    version bigint NOT NULL,
    created_at timestamptz NOT NULL,
    amount bigint NOT NULL,
    captured bigint NOT NULL DEFAULT 0,
    refunded bigint NOT NULL DEFAULT 0,
    refund_requested boolean NOT NULL,
    currency text NOT NULL,
    status text NOT NULL,
    -- Kept only until the gateway has answered.
    token text,
    -- What the gateway calls this payment, and what the buyer's browser needs to finish it.
    reference text,
    action text,
    CONSTRAINT never_refunds_more_than_it_took CHECK (refunded BETWEEN 0 AND captured AND captured <= amount)
) WITH (fillfactor = 50);
