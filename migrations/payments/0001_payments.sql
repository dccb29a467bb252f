-- An order has one payment, which shares its id. The row is committed before the gateway is
-- called, and a charge and its refund contend on it, so a charge that comes late is refused.
-- Half of each page stays free for the update that records the gateway's answer.
CREATE TABLE payments (
    order_id uuid PRIMARY KEY,
    version bigint NOT NULL,
    -- A change is saved against this. `version` counts only the changes that others can see.
    saves bigint NOT NULL DEFAULT 0,
    created_at timestamptz NOT NULL,
    amount bigint NOT NULL,
    captured bigint NOT NULL DEFAULT 0,
    refunded bigint NOT NULL DEFAULT 0,
    -- When the reconciler next looks at it, and how often it has since the payment last changed.
    look_at timestamptz,
    looks integer NOT NULL DEFAULT 0,
    refund_requested boolean NOT NULL,
    capture_requested boolean NOT NULL DEFAULT false,
    currency text NOT NULL,
    status text NOT NULL,
    -- Kept only until the gateway has answered.
    token text,
    -- What the gateway calls this payment, and what the buyer's browser needs to finish it.
    reference text,
    action text,
    -- In the row, so that one lock and one write keep them within what was captured.
    refunds jsonb,
    CONSTRAINT never_refunds_more_than_it_took CHECK (refunded BETWEEN 0 AND captured AND captured <= amount)
) WITH (fillfactor = 50);

-- A payment that settles at once never enters this index, so its update stays heap-only.
CREATE INDEX unsettled ON payments (look_at) WHERE look_at IS NOT NULL;

-- How far Stripe's list of events has been read, by Stripe's clock, in seconds since 1970.
CREATE TABLE stripe_cursor (
    one boolean PRIMARY KEY DEFAULT true CHECK (one),
    read_until bigint NOT NULL
);
INSERT INTO stripe_cursor (read_until) VALUES (extract(epoch FROM now()));
