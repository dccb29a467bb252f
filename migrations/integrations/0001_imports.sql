CREATE TABLE imports (
    id uuid PRIMARY KEY,
    status text NOT NULL,
    options json NOT NULL,
    actor text NOT NULL,
    -- Known once the whole file has been checked.
    total_rows bigint,
    -- Moves with the counts and the notes, so whoever carries on begins here.
    done_rows bigint NOT NULL DEFAULT 0,
    created bigint NOT NULL DEFAULT 0,
    changed bigint NOT NULL DEFAULT 0,
    unchanged bigint NOT NULL DEFAULT 0,
    skipped bigint NOT NULL DEFAULT 0,
    notes bigint NOT NULL DEFAULT 0,
    error text,
    -- Only the run that holds the lease may record progress.
    run uuid,
    leased_until timestamptz,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON imports (id) WHERE status IN ('queued', 'running');

-- The file is kept here and not on a disk, so that any replica can read it and it moves with the schema.
CREATE TABLE import_pieces (
    import_id uuid REFERENCES imports ON DELETE CASCADE,
    number integer,
    bytes bytea NOT NULL,
    PRIMARY KEY (import_id, number)
);
-- A piece lives for minutes, which does not repay compressing it.
ALTER TABLE import_pieces ALTER bytes SET STORAGE EXTERNAL;

CREATE TABLE import_notes (
    import_id uuid REFERENCES imports ON DELETE CASCADE,
    number bigint,
    line bigint NOT NULL,
    kind text NOT NULL,
    sku text,
    reason text NOT NULL,
    PRIMARY KEY (import_id, number)
);
