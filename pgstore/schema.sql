-- One row. A commit locks it first and changes it last, so positions become visible in order.
CREATE TABLE {schema}.store (
    singleton     boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    format        integer NOT NULL,
    id            text NOT NULL,
    revision      bigint NOT NULL,
    last_position bigint NOT NULL,
    last_erasure  bigint NOT NULL,
    resets        bigint NOT NULL,
    gapless_after bigint NOT NULL,
    checksum      bigint NOT NULL
);

CREATE TABLE {schema}.streams (
    stream         text COLLATE "C" PRIMARY KEY,
    version        bigint NOT NULL,
    hash           bigint NOT NULL,
    position       bigint NOT NULL,
    erased_through bigint NOT NULL,
    erased_hash    bigint NOT NULL,
    checksum       bigint NOT NULL,
    deleted        boolean NOT NULL
) WITH (fillfactor = 70);

-- One row for each event, and one with version 0 for each erasure.
CREATE TABLE {schema}.log (
    position       bigint PRIMARY KEY,
    -- The other small columns in one. PostgreSQL sends that several times faster than it sends them.
    envelope       bytea NOT NULL GENERATED ALWAYS AS (
        int8send(position) || int8send(version) || int8send(checksum) || int8send(append_index) || int8send(schema_version) ||
        timestamptz_send(coalesce(time, 'epoch')) || timestamptz_send(coalesce(received_at, 'epoch')) ||
        int4send(octet_length(payload) + coalesce(octet_length(metadata), 0)) ||
        decode(replace(stream || E'\x01;' || type || E'\x01;' || coalesce(append_id, '') || E'\x01;' || coalesce(author, ''),
            E'\\', E'\\\\'), 'escape')
    ) STORED,
    metadata       bytea,
    payload        bytea NOT NULL,
    stream         text COLLATE "C" NOT NULL,
    type           text COLLATE "C" NOT NULL,
    append_id      text COLLATE "C",
    author         text COLLATE "C",
    version        bigint NOT NULL,
    schema_version bigint NOT NULL,
    append_index   bigint NOT NULL,
    checksum       bigint NOT NULL,
    time           timestamptz,
    received_at    timestamptz
);
CREATE UNIQUE INDEX log_version ON {schema}.log (stream, version) WHERE version > 0;

CREATE TABLE {schema}.records (
    checksum bigint NOT NULL,
    key      bytea PRIMARY KEY,
    value    bytea NOT NULL
);

-- The planner's statistics would keep samples of these after an erasure.
ALTER TABLE {schema}.log
    ALTER type SET STATISTICS 0, ALTER append_id SET STATISTICS 0, ALTER author SET STATISTICS 0,
    ALTER envelope SET STATISTICS 0, ALTER metadata SET STATISTICS 0, ALTER payload SET STATISTICS 0;
ALTER TABLE {schema}.records ALTER key SET STATISTICS 0, ALTER value SET STATISTICS 0;

CREATE FUNCTION {schema}.json_or_null(bytes bytea) RETURNS jsonb LANGUAGE plpgsql STABLE STRICT AS $$
BEGIN
    RETURN convert_from(bytes, 'UTF8')::jsonb;
EXCEPTION WHEN data_exception OR statement_too_complex OR program_limit_exceeded THEN
    RETURN NULL;
END
$$;

CREATE VIEW {schema}.events AS
SELECT position, stream, version, type, schema_version,
       {schema}.json_or_null(payload) AS data, {schema}.json_or_null(metadata) AS metadata,
       append_id || ':' || append_index AS id, time, author, received_at,
       payload, metadata AS raw_metadata
FROM {schema}.log
WHERE version > 0;
