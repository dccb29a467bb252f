-- The copy of the catalog. A product that is not for sale keeps only its version.
CREATE TABLE products (
    sku text COLLATE "C" PRIMARY KEY,
    version bigint NOT NULL,
    -- What a listing shows of it, as JSON.
    card text,
    description text,
    -- Cut short, to fit in an index.
    title_key text,
    brand text,
    category text,
    variant_group text,
    -- The text search configuration that its words were read with.
    language text NOT NULL
);

-- The copy of the warehouse, written only when a SKU sells out or comes back.
CREATE TABLE stock (
    sku text COLLATE "C" PRIMARY KEY,
    version bigint NOT NULL,
    orderable boolean NOT NULL
);

-- The two joined: a narrow row for each price of each product that is shown.
CREATE TABLE listings (
    amount bigint NOT NULL,
    -- The amounts of the variants next to it by price, among those of its group that have its currency,
    -- brand and category; or -1 and the largest bigint. A grouped page shows only the first variant
    -- that matches, and these let an index pass over the others.
    amount_below bigint NOT NULL,
    amount_above bigint NOT NULL,
    -- Which of the product's prices this is, from 1.
    nth integer NOT NULL,
    currency text COLLATE "C" NOT NULL,
    sku text COLLATE "C" NOT NULL,
    title_key text COLLATE "C" NOT NULL,
    brand text COLLATE "C",
    category text COLLATE "C",
    variant_group text COLLATE "C",
    words tsvector NOT NULL,
    PRIMARY KEY (sku, nth)
) WITH (autovacuum_analyze_scale_factor = 0.02);

-- Each sort, under no filter, a brand or a category. The columns after `sku` let the other filters
-- pass over a row without a visit to the table.
CREATE INDEX ON listings (title_key, sku, nth, currency, amount);
CREATE INDEX ON listings (brand, title_key, sku, nth, currency, amount, category);
CREATE INDEX ON listings (category, title_key, sku, nth, currency, amount);
CREATE INDEX ON listings (currency, amount, sku, amount_below, amount_above);
CREATE INDEX ON listings (brand, currency, amount, sku, category, amount_below, amount_above);
CREATE INDEX ON listings (category, currency, amount, sku, amount_below, amount_above);
CREATE INDEX ON listings (variant_group, sku) WHERE variant_group IS NOT NULL;
-- Every search reads the whole pending list, so it is kept short.
CREATE INDEX ON listings USING gin (words) WITH (gin_pending_list_limit = 512);

-- A view with parameters. The planner inlines it, and drops the filters that are null.
CREATE FUNCTION matching(brand text, category text, currency text, lowest bigint, highest bigint, search text)
RETURNS SETOF listings LANGUAGE sql STABLE AS $$
    SELECT * FROM listings AS l
    WHERE ($1 IS NULL OR l.brand = $1) AND ($2 IS NULL OR l.category = $2)
      AND CASE WHEN $3 IS NULL THEN l.nth = 1 ELSE l.currency = $3 END
      AND ($4 IS NULL OR l.amount >= $4) AND ($5 IS NULL OR l.amount <= $5)
      AND ($6 IS NULL OR l.words @@ $6::tsquery)
$$;

-- How many products each currency, brand and category shows. An empty text stands for any.
CREATE TABLE tallies (
    currency text COLLATE "C",
    brand text COLLATE "C",
    category text COLLATE "C",
    count bigint NOT NULL,
    PRIMARY KEY (currency, brand, category)
) WITH (fillfactor = 70);
CREATE INDEX ON tallies (currency, category);
