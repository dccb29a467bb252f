-- A deleted product keeps its row, so that its version goes on counting if the SKU comes back
-- and an old ETag never matches again.
CREATE TABLE products (
    sku text COLLATE "C" PRIMARY KEY,
    version bigint NOT NULL,
    active boolean NOT NULL,
    deleted boolean NOT NULL,
    title text NOT NULL,
    prices json NOT NULL,
    tax_class text,
    weight_grams bigint,
    brand text,
    category text,
    variant_group text COLLATE "C",
    variant_options json,
    image_url text,
    description text
);
-- Lists step over any number of products that are not shown.
CREATE INDEX ON products (active, sku) WHERE NOT deleted;
CREATE INDEX ON products (variant_group, sku) WHERE variant_group IS NOT NULL;
