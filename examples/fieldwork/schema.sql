CREATE TABLE IF NOT EXISTS people (
  name      text PRIMARY KEY CHECK (name <> ''),
  team      text NOT NULL CHECK (team ~ '^[a-z0-9-]+$'),
  code_hash bytea NOT NULL UNIQUE
);

CREATE TABLE IF NOT EXISTS sessions (
  token_hash bytea PRIMARY KEY,
  name       text NOT NULL REFERENCES people ON DELETE CASCADE,
  expires    timestamptz NOT NULL
);

-- The read model.
CREATE TABLE IF NOT EXISTS jobs (
  stream     text PRIMARY KEY,
  title      text NOT NULL,
  opened_by  text NOT NULL,
  claimed_by text
);
