-- One event on its way through one channel: a webhook endpoint, or e-mail.
CREATE TABLE deliveries (
    id uuid PRIMARY KEY,
    channel text NOT NULL,
    event_id uuid NOT NULL,
    event_type text NOT NULL,
    -- By which a customer's data is found when they are erased.
    order_id uuid,
    -- Text, as it is signed byte for byte.
    payload text NOT NULL,
    status text NOT NULL DEFAULT 'pending',
    -- Since it was stored or last replayed.
    failures integer NOT NULL DEFAULT 0,
    attempts jsonb NOT NULL DEFAULT '[]',
    -- Also the lease: an attempt first moves it past its own end.
    due_at timestamptz NOT NULL DEFAULT now(),
    queued_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON deliveries (channel, due_at) WHERE status = 'pending';
CREATE INDEX ON deliveries (channel, status, id);
CREATE INDEX ON deliveries (order_id) WHERE order_id IS NOT NULL;
CREATE INDEX ON deliveries (queued_at);

-- Endpoints that answered 410. Their deliveries wait until staff replay the channel.
CREATE TABLE disabled_channels (channel text PRIMARY KEY);
