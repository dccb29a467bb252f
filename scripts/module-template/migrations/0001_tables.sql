-- The platform adds the event log and the subscription cursors to this schema by itself.
CREATE TABLE entries (
    order_id     uuid PRIMARY KEY,
    confirmed_at timestamptz NOT NULL
);
