-- `uses` counts the orders with this code that are neither rejected nor cancelled.
CREATE TABLE discounts (
    code text COLLATE "C" PRIMARY KEY,
    uses bigint NOT NULL DEFAULT 0,
    terms json NOT NULL
);
