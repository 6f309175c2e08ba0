-- The schema that Playcall 0.1.0 creates, as its migrations wrote it.

CREATE TABLE releases (
    id TEXT NOT NULL,
    agent TEXT NOT NULL,
    manifest BYTEA NOT NULL,
    PRIMARY KEY (id)
);

CREATE TABLE release_files (
    release TEXT NOT NULL,
    path TEXT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (release, path)
);

CREATE TABLE deployments (
    id SERIAL NOT NULL,
    agent TEXT NOT NULL,
    release TEXT NOT NULL,
    actor TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (id)
);

CREATE TABLE blobs (
    scope TEXT NOT NULL,
    digest TEXT NOT NULL,
    content BYTEA NOT NULL,
    PRIMARY KEY (scope, digest)
);

CREATE TABLE conversations (
    id TEXT NOT NULL,
    agent TEXT NOT NULL,
    release TEXT NOT NULL,
    owner TEXT NOT NULL,
    state TEXT NOT NULL,
    head TEXT NOT NULL,
    started_at DOUBLE PRECISION NOT NULL,
    updated_at DOUBLE PRECISION NOT NULL,
    facts INTEGER NOT NULL,
    entries INTEGER NOT NULL,
    PRIMARY KEY (id)
);

CREATE INDEX conversations_by_update ON conversations (updated_at);

CREATE TABLE journal (
    conversation TEXT NOT NULL,
    sequence INTEGER NOT NULL,
    version INTEGER NOT NULL,
    previous TEXT NOT NULL,
    kind TEXT NOT NULL,
    actor TEXT NOT NULL,
    digest TEXT NOT NULL,
    time BIGINT NOT NULL,
    fact INTEGER,
    key TEXT,
    PRIMARY KEY (conversation, sequence)
);

CREATE UNIQUE INDEX journal_by_key ON journal (conversation, key);

CREATE TABLE bodies (
    conversation TEXT NOT NULL,
    sequence INTEGER NOT NULL,
    salt BYTEA NOT NULL,
    body BYTEA NOT NULL,
    PRIMARY KEY (conversation, sequence)
);

CREATE TABLE vault (
    conversation TEXT NOT NULL,
    name TEXT NOT NULL,
    value BYTEA NOT NULL,
    PRIMARY KEY (conversation, name)
);

CREATE TABLE holds (
    conversation TEXT NOT NULL,
    id TEXT NOT NULL,
    command BYTEA NOT NULL,
    PRIMARY KEY (conversation, id)
);

CREATE TABLE writes (
    key TEXT NOT NULL,
    conversation TEXT NOT NULL,
    tool TEXT NOT NULL,
    action TEXT NOT NULL,
    status TEXT NOT NULL,
    result BYTEA,
    at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (key)
);

CREATE TABLE claims (
    thing TEXT NOT NULL,
    key TEXT NOT NULL,
    PRIMARY KEY (thing)
);

CREATE INDEX writes_by_conversation ON writes (conversation);

CREATE TABLE tickets (
    id TEXT NOT NULL,
    conversation TEXT NOT NULL,
    agent TEXT NOT NULL,
    cause TEXT NOT NULL,
    queue TEXT NOT NULL,
    state TEXT NOT NULL,
    holder TEXT NOT NULL,
    skills TEXT NOT NULL,
    priority INTEGER NOT NULL,
    overdue INTEGER NOT NULL,
    first_entry INTEGER NOT NULL,
    last_entry INTEGER NOT NULL,
    opened_at DOUBLE PRECISION NOT NULL,
    since DOUBLE PRECISION NOT NULL,
    updated_at DOUBLE PRECISION NOT NULL,
    unanswered BOOLEAN NOT NULL,
    stranded BOOLEAN NOT NULL,
    ending TEXT,
    reserved_for TEXT,
    due DOUBLE PRECISION,
    reserved_until DOUBLE PRECISION,
    PRIMARY KEY (id)
);

CREATE INDEX tickets_by_state ON tickets (state, updated_at);

CREATE INDEX tickets_by_conversation ON tickets (conversation, first_entry);

CREATE INDEX tickets_by_reservation ON tickets (reserved_for);

CREATE TABLE people (
    name TEXT NOT NULL,
    status TEXT NOT NULL,
    max_chats INTEGER NOT NULL,
    queues JSON,
    skills JSON,
    seen_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (name)
);

CREATE TABLE outbox (
    conversation TEXT NOT NULL,
    hook INTEGER NOT NULL,
    sequence INTEGER NOT NULL,
    release TEXT NOT NULL,
    event TEXT NOT NULL,
    problem TEXT NOT NULL,
    queued_at DOUBLE PRECISION NOT NULL,
    due DOUBLE PRECISION,
    attempts INTEGER NOT NULL,
    given_up BOOLEAN NOT NULL,
    PRIMARY KEY (conversation, hook, sequence)
);

CREATE INDEX outbox_by_due ON outbox (due);

CREATE TABLE answer_records (
    number BIGSERIAL NOT NULL,
    id TEXT NOT NULL,
    conversation TEXT NOT NULL,
    kind TEXT NOT NULL,
    actor TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    content INTEGER NOT NULL,
    feedback INTEGER,
    PRIMARY KEY (number),
    UNIQUE (id)
);

CREATE INDEX answer_records_by_conversation ON answer_records (conversation, number);

CREATE TABLE companion_jobs (
    conversation TEXT NOT NULL,
    id TEXT NOT NULL,
    kind TEXT NOT NULL,
    cursor INTEGER NOT NULL,
    causes INTEGER NOT NULL,
    send_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (conversation, id)
);

CREATE TABLE api_keys (
    id TEXT NOT NULL,
    digest TEXT NOT NULL,
    name TEXT NOT NULL,
    created_by TEXT NOT NULL,
    roles JSON NOT NULL,
    queues JSON NOT NULL,
    skills JSON NOT NULL,
    created_at DOUBLE PRECISION NOT NULL,
    expires_at DOUBLE PRECISION,
    revoked_at DOUBLE PRECISION,
    revoked_by TEXT,
    PRIMARY KEY (id)
);

CREATE UNIQUE INDEX api_keys_by_digest ON api_keys (digest);

CREATE TABLE customer_tokens (
    digest TEXT NOT NULL,
    expires_at DOUBLE PRECISION NOT NULL,
    sealed BYTEA NOT NULL,
    PRIMARY KEY (digest)
);

CREATE INDEX customer_tokens_by_expiry ON customer_tokens (expires_at);

ALTER TABLE conversations ADD COLUMN masking BOOLEAN DEFAULT false NOT NULL;

ALTER TABLE conversations ADD COLUMN legal_hold BOOLEAN DEFAULT false NOT NULL;

ALTER TABLE conversations ADD COLUMN erased_at DOUBLE PRECISION;

ALTER TABLE conversations ADD COLUMN anchored INTEGER DEFAULT '0' NOT NULL;

CREATE INDEX conversations_to_anchor ON conversations (id) WHERE anchored < entries;

CREATE INDEX conversations_to_erase ON conversations (agent, updated_at) WHERE owner = 'nobody' AND erased_at IS NULL;

CREATE TABLE encryption_keys (
    id TEXT NOT NULL,
    PRIMARY KEY (id)
);

CREATE TABLE unfinished_erasures (
    conversation TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (conversation)
);

ALTER TABLE conversations ADD COLUMN indexed INTEGER DEFAULT '0' NOT NULL;

CREATE INDEX conversations_behind ON conversations (updated_at) WHERE indexed < entries;

CREATE TABLE search_listings (
    position BIGINT NOT NULL,
    id TEXT NOT NULL,
    agent TEXT NOT NULL,
    release TEXT NOT NULL,
    owner TEXT NOT NULL,
    state TEXT NOT NULL,
    masks INTEGER NOT NULL,
    PRIMARY KEY (position)
);

CREATE UNIQUE INDEX search_listings_by_id ON search_listings (id);

CREATE TABLE search_terms (
    term BIGINT NOT NULL,
    position BIGINT NOT NULL,
    PRIMARY KEY (term, position)
);

CREATE INDEX search_terms_by_position ON search_terms (position);

CREATE TABLE sessions (
    conversation TEXT NOT NULL,
    session TEXT NOT NULL,
    agent TEXT NOT NULL,
    follows TEXT NOT NULL,
    number INTEGER NOT NULL,
    PRIMARY KEY (conversation)
);

CREATE INDEX sessions_by_name ON sessions (session, agent, number);

CREATE TABLE unanswered_turns (
    conversation TEXT NOT NULL,
    turn TEXT NOT NULL,
    digest BYTEA NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (conversation, turn)
);

CREATE INDEX unanswered_turns_by_time ON unanswered_turns (at);

CREATE TABLE deliveries (
    conversation TEXT NOT NULL,
    cursor INTEGER NOT NULL,
    owner TEXT NOT NULL,
    PRIMARY KEY (conversation)
);

CREATE TABLE participants (
    conversation TEXT NOT NULL,
    id TEXT NOT NULL,
    role TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (conversation, id)
);

CREATE TABLE incident_log (
    number SERIAL NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    target TEXT NOT NULL,
    reason TEXT NOT NULL,
    PRIMARY KEY (number)
);

CREATE TABLE switches (
    action TEXT NOT NULL,
    target TEXT NOT NULL,
    number INTEGER NOT NULL,
    PRIMARY KEY (action, target)
);

CREATE TABLE overview_totals (
    span INTEGER NOT NULL,
    start BIGINT NOT NULL,
    agent TEXT NOT NULL,
    measure TEXT NOT NULL,
    name TEXT NOT NULL,
    detail TEXT NOT NULL,
    count BIGINT NOT NULL,
    amount BIGINT NOT NULL,
    PRIMARY KEY (span, start, agent, measure, name, detail)
);

CREATE TABLE overview_marks (
    conversation TEXT NOT NULL,
    sequence INTEGER NOT NULL,
    state BYTEA NOT NULL,
    PRIMARY KEY (conversation)
);

ALTER TABLE writes ADD COLUMN attempt INTEGER DEFAULT '0' NOT NULL;

CREATE INDEX writes_tried ON writes (at) WHERE substr(conversation, 1, 1) = '~' AND result IS NOT NULL;

CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL, CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num));

INSERT INTO alembic_version VALUES ('0010');
