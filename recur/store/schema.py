"""The tables, and the numbered migrations that bring an older state up to them."""

import os

from recur.errors import Refused
from recur.store import meta
from recur.store.database import Database

# Checks spell out their choices: for a longer IN list, SQLite builds a table at every write.
_FORMAT_1 = """
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE jobs (name TEXT PRIMARY KEY, keys TEXT NOT NULL);

CREATE TABLE schedules (
    name TEXT PRIMARY KEY,
    job TEXT NOT NULL,
    source TEXT NOT NULL CHECK (source IN ('file', 'dynamic')),
    declared TEXT NOT NULL,
    job_keys TEXT NOT NULL,
    overrides TEXT NOT NULL,
    timing TEXT NOT NULL,
    created {TIME} NOT NULL,
    began {TIME} NOT NULL,
    cancelled TEXT NOT NULL,
    version BIGINT NOT NULL,
    series BIGINT NOT NULL,
    run_count BIGINT NOT NULL,
    touched {TIME} NOT NULL,
    cursor BIGINT,
    jitter_offset {TIME} NOT NULL,
    grace_from {TIME} NOT NULL,
    timing_since {TIME} NOT NULL,
    accounted_through BIGINT,
    pruned BIGINT,
    revisit {TIME},
    awaiting BIGINT,
    backlog BIGINT,
    approved BIGINT,
    held_back TEXT,
    ask_after {TIME},
    provider_queue TEXT,
    provider_error TEXT,
    provider_failures BIGINT NOT NULL,
    pause TEXT,
    halted {TIME},
    finished BOOLEAN NOT NULL,
    removed BOOLEAN NOT NULL,
    fault TEXT,
    last_run BIGINT,
    recent TEXT NOT NULL,
    succeeded {TIME},
    failures BIGINT NOT NULL,
    failed_run BIGINT,
    overdue BOOLEAN NOT NULL,
    told {TIME},
    told_missed {TIME},
    health_due {TIME},
    due {TIME}
);
CREATE INDEX schedules_due ON schedules (due) WHERE due IS NOT NULL;

CREATE TABLE runs (
    id {ID},
    schedule TEXT,
    series BIGINT NOT NULL,
    job TEXT NOT NULL,
    slot BIGINT NOT NULL,
    origin TEXT NOT NULL
        CHECK (origin = 'schedule' OR origin = 'catch-up' OR origin = 'trigger' OR origin = 'backfill'),
    created {TIME} NOT NULL,
    number BIGINT NOT NULL,
    since BIGINT,
    missed BIGINT NOT NULL,
    state TEXT NOT NULL CHECK (
        state = 'pending' OR state = 'running' OR state = 'succeeded'
        OR state = 'failed' OR state = 'cancelled' OR state = 'skipped'
    ),
    reason TEXT,
    blocker BIGINT,
    lock TEXT NOT NULL,
    queue TEXT NOT NULL,
    host TEXT,
    line TEXT CHECK (line = 'turn' OR line = 'waiting' OR line = 'held'),
    patient BOOLEAN NOT NULL,
    ready {TIME} NOT NULL,
    attempts BIGINT NOT NULL,
    renewed BIGINT NOT NULL,
    stop TEXT,
    ended {TIME},
    CHECK ((state IN ('pending', 'running')) = (line IS NOT NULL)),
    CHECK ((state IN ('pending', 'running')) = (ended IS NULL)),
    CHECK (state <> 'running' OR line = 'turn')
);
CREATE UNIQUE INDEX runs_one_per_slot ON runs (schedule, series, slot) WHERE origin <> 'trigger';
CREATE INDEX runs_of_schedule ON runs (schedule, id);
CREATE INDEX runs_unfinished ON runs (schedule) WHERE line IS NOT NULL;
CREATE INDEX runs_created ON runs (created);
CREATE INDEX runs_in_line ON runs (lock, line, ready, id) WHERE line IS NOT NULL;
CREATE INDEX runs_startable ON runs (queue, ready, id) WHERE state = 'pending' AND line = 'turn';
CREATE INDEX runs_unsuccessful ON runs (state, id) WHERE state <> 'succeeded';

CREATE TABLE attempts (
    run BIGINT NOT NULL REFERENCES runs ON DELETE CASCADE,
    number BIGINT NOT NULL,
    key TEXT NOT NULL,
    runner TEXT NOT NULL,
    host TEXT NOT NULL,
    started {TIME} NOT NULL,
    ran TEXT NOT NULL,
    lock TEXT,
    deadline {TIME},
    ended {TIME},
    exit_code BIGINT,
    reason TEXT,
    detail TEXT,
    released BOOLEAN NOT NULL,
    output_size BIGINT NOT NULL DEFAULT 0,
    output_head {BYTES},
    output_tail {BYTES},
    PRIMARY KEY (run, number)
);
CREATE UNIQUE INDEX attempts_one_open ON attempts (run) WHERE ended IS NULL;
CREATE INDEX attempts_released ON attempts (run) WHERE released;

CREATE TABLE hooks (
    id {ID},
    run BIGINT NOT NULL REFERENCES runs ON DELETE CASCADE,
    attempt BIGINT NOT NULL,
    hook TEXT NOT NULL,
    queue TEXT NOT NULL,
    key TEXT,
    runner TEXT,
    deadline {TIME}
);

CREATE TABLE ranges (
    id {ID},
    schedule TEXT NOT NULL,
    series BIGINT NOT NULL,
    first BIGINT NOT NULL,
    last BIGINT NOT NULL,
    size BIGINT NOT NULL CHECK (size > 0),
    exact BOOLEAN NOT NULL,
    reason TEXT NOT NULL,
    cause TEXT NOT NULL,
    timing TEXT NOT NULL,
    recorded {TIME} NOT NULL,
    run BIGINT REFERENCES runs ON DELETE CASCADE,
    CHECK (first <= last)
);
CREATE INDEX ranges_of_schedule ON ranges (schedule, last);
CREATE INDEX ranges_of_run ON ranges (run) WHERE run IS NOT NULL;

CREATE TABLE events (
    id {ID},
    time {TIME} NOT NULL,
    kind TEXT NOT NULL,
    level TEXT NOT NULL CHECK (level = 'info' OR level = 'warning' OR level = 'error'),
    schedule TEXT,
    run BIGINT,
    actor TEXT NOT NULL,
    message TEXT NOT NULL,
    data TEXT NOT NULL
);
CREATE INDEX events_of_schedule ON events (schedule, id);
CREATE INDEX events_time ON events (time);

CREATE TABLE alerts (
    id {ID},
    created {TIME} NOT NULL,
    due {TIME} NOT NULL,
    kind TEXT NOT NULL,
    schedule TEXT,
    run BIGINT,
    target TEXT NOT NULL,
    context TEXT NOT NULL,
    title TEXT NOT NULL,
    body TEXT NOT NULL,
    tries BIGINT NOT NULL,
    error TEXT,
    channel TEXT NOT NULL,
    courier TEXT
);
CREATE INDEX alerts_of_channel ON alerts (channel, id);
CREATE INDEX alerts_due ON alerts (due);

CREATE TABLE runners (
    id TEXT PRIMARY KEY,
    host TEXT NOT NULL,
    pid BIGINT NOT NULL,
    started {TIME} NOT NULL,
    seen {TIME} NOT NULL,
    serves TEXT NOT NULL,
    fingerprint TEXT,
    stopped {TIME},
    told_silent BOOLEAN NOT NULL
);
CREATE INDEX runners_up ON runners (started) WHERE stopped IS NULL;

CREATE TABLE boots (schedule TEXT, host TEXT, boot TEXT NOT NULL, PRIMARY KEY (schedule, host))
"""

MIGRATIONS = [_FORMAT_1]
"""Entry N takes a state from format N to N + 1. A released entry never changes."""

TABLES = (
    "meta",
    "jobs",
    "schedules",
    "runs",
    "attempts",
    "hooks",
    "ranges",
    "events",
    "alerts",
    "runners",
    "boots",
)
"""Each comes after those that it refers to."""


def format_of(db: Database) -> int:
    """0 for an empty database. Refuses one that this version can't safely use."""
    tables = db.tables()
    if not tables:
        return 0
    found = meta.get(db, "format") if {"meta", "schedules"} <= tables else None
    if not isinstance(found, int):
        raise Refused(f"{db.label} is a database, but not a recur state", "give --db another path")
    require_known(db, found)
    return found


def require_known(db: Database, found: int) -> None:
    if found > len(MIGRATIONS):
        raise Refused(
            f"the state at {db.label} has format {found}, and this recur knows only up to {len(MIGRATIONS)}",
            "upgrade recur, or restore a backup made before the newer version ran",
        )


def migrate(db: Database) -> None:
    with db.writing():
        # Asked again under the lock, since another process may have got here first.
        found = format_of(db)
        for migration in MIGRATIONS[found:]:
            for statement in migration.format(TIME="DOUBLE PRECISION", **db.types).split(";"):
                db.execute(statement)
        meta.put(db, "format", len(MIGRATIONS))
        if not found:
            meta.put(db, "id", os.urandom(8).hex())
