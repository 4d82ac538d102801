"""The tables of the current format. A change here needs a migration; see migrations.py."""

from collections.abc import Mapping, Sequence
from string import Template

from msgspec import Struct

from recur.store.database import Database


class TableSchema(Struct, frozen=True):
    columns: str  # with $ID and $BYTES for the types whose names differ between the databases
    indexes: Sequence[str] = ()


# Checks spell out their choices: for a long IN list, SQLite builds a table at every write.
# A runner of format 1 reads `runners`, `attempts` and `hooks` before it checks the format and exits, so
# their columns of that format must keep their names.
TABLES: Mapping[str, TableSchema] = {
    "meta": TableSchema("key TEXT PRIMARY KEY, value TEXT NOT NULL"),
    "jobs": TableSchema(
        "name TEXT PRIMARY KEY, keys TEXT NOT NULL, has_variables BOOLEAN NOT NULL DEFAULT FALSE"
    ),
    "calendars": TableSchema("key TEXT PRIMARY KEY, dates TEXT NOT NULL"),
    "schedules": TableSchema(
        """
        name TEXT PRIMARY KEY,
        source TEXT NOT NULL CHECK (source IN ('file', 'dynamic')),
        version BIGINT NOT NULL,
        created DOUBLE PRECISION NOT NULL,
        updated_at DOUBLE PRECISION NOT NULL,
        removed BOOLEAN NOT NULL,
        lock TEXT NOT NULL,
        root TEXT,
        labels TEXT NOT NULL DEFAULT '{}',

        series BIGINT NOT NULL,
        series_started_at DOUBLE PRECISION NOT NULL,
        run_count BIGINT NOT NULL,
        cancellations TEXT NOT NULL,

        next_run BIGINT,
        ask_after DOUBLE PRECISION,
        no_slot TEXT,
        handled TEXT NOT NULL,
        skips TEXT NOT NULL,
        jitter_offset DOUBLE PRECISION NOT NULL,
        grace_from DOUBLE PRECISION NOT NULL,
        timing_since DOUBLE PRECISION NOT NULL,
        accounted_through BIGINT,
        pruned_through BIGINT,
        has_skipped BOOLEAN NOT NULL DEFAULT FALSE,
        recheck_at DOUBLE PRECISION,
        stall TEXT,
        provider_queue TEXT,
        awaited_run BIGINT,
        reported_backlog BIGINT,
        approved_backlog BIGINT,

        pause TEXT,
        other_pauses TEXT NOT NULL,
        blackout TEXT NOT NULL,
        enabled_at DOUBLE PRECISION,
        halted_at DOUBLE PRECISION,
        released TEXT,

        last_run BIGINT,
        recent TEXT NOT NULL,
        last_success_at DOUBLE PRECISION,
        failures BIGINT NOT NULL,
        failed_run BIGINT,
        overdue BOOLEAN NOT NULL,
        check_at DOUBLE PRECISION,
        last_alert_at DOUBLE PRECISION,
        last_missed_alert_at DOUBLE PRECISION,
        fault_reported BOOLEAN NOT NULL,

        state TEXT NOT NULL,
        due DOUBLE PRECISION,
        has_variables BOOLEAN NOT NULL,
        saves BIGINT NOT NULL DEFAULT 0,

        fault TEXT,
        job TEXT NOT NULL,
        declared TEXT NOT NULL,
        job_keys TEXT NOT NULL,
        overrides TEXT NOT NULL,
        timing TEXT NOT NULL
        """,
        [
            "INDEX schedules_due ON schedules (due) WHERE due IS NOT NULL",
            "INDEX schedules_inactive ON schedules (state) WHERE state <> 'active'",
        ],
    ),
    "runs": TableSchema(
        """
        id $ID,
        schedule TEXT REFERENCES schedules ON UPDATE CASCADE ON DELETE CASCADE,
        series BIGINT NOT NULL,
        job TEXT NOT NULL,
        slot BIGINT NOT NULL,
        origin TEXT NOT NULL
            CHECK (origin = 'schedule' OR origin = 'catch-up' OR origin = 'trigger' OR origin = 'backfill'),
        created DOUBLE PRECISION NOT NULL,
        number BIGINT NOT NULL,
        since BIGINT,
        missed BIGINT NOT NULL,
        state TEXT NOT NULL CHECK (
            state = 'pending' OR state = 'running' OR state = 'succeeded'
            OR state = 'failed' OR state = 'cancelled' OR state = 'skipped' OR state = 'blocked'
        ),
        reason TEXT,
        blocker BIGINT,
        awaits TEXT,
        head BIGINT,
        covered_by BIGINT,
        lock TEXT NOT NULL,
        lock_state TEXT CHECK (
            lock_state = 'holding' OR lock_state = 'waiting'
            OR lock_state = 'paused' OR lock_state = 'upstream'
        ),
        queue TEXT NOT NULL,
        host TEXT,
        always_queue BOOLEAN NOT NULL,
        in_backlog BOOLEAN NOT NULL DEFAULT FALSE,
        ready_at DOUBLE PRECISION NOT NULL,
        attempts BIGINT NOT NULL,
        attempts_before_requeue BIGINT NOT NULL,
        condition_deadline DOUBLE PRECISION,
        stop_reason TEXT,
        ended DOUBLE PRECISION,
        is_one_off BOOLEAN NOT NULL DEFAULT FALSE,
        key TEXT,
        args TEXT,
        labels TEXT,
        CHECK (
            (state IN ('pending', 'running')) = (lock_state IS NOT NULL)
            OR state = 'pending' AND schedule IS NULL
        ),
        CHECK ((state IN ('pending', 'running')) = (ended IS NULL)),
        CHECK (state <> 'running' OR lock_state = 'holding')
        """,
        [
            "UNIQUE INDEX runs_one_per_slot ON runs (schedule, series, slot) WHERE origin <> 'trigger'",
            "INDEX runs_of_schedule ON runs (schedule, id)",
            "INDEX runs_unfinished ON runs (schedule) WHERE lock_state IS NOT NULL",
            "INDEX runs_of_job ON runs (job, id) WHERE schedule IS NULL",
            "INDEX runs_begun_of_job ON runs (job, id) WHERE schedule IS NULL AND attempts > 0",
            "INDEX runs_of_shared_job ON runs (job, id) WHERE job <> schedule",
            "INDEX runs_prunable ON runs (schedule, ended) WHERE schedule IS NULL AND ended IS NOT NULL",
            "UNIQUE INDEX runs_one_per_key ON runs (key, job) WHERE key IS NOT NULL",
            "INDEX runs_booked ON runs (queue, in_backlog, ready_at, id)"
            " WHERE state = 'pending' AND lock_state IS NULL",
            "INDEX runs_set_aside ON runs (queue, lock, ready_at, id)"
            " WHERE state = 'pending' AND lock_state IS NULL AND in_backlog",
            "INDEX runs_created ON runs (created, id)",
            "INDEX runs_of_lock ON runs (lock, lock_state, ready_at, id) WHERE lock_state IS NOT NULL",
            "INDEX runs_startable ON runs (queue, ready_at, id)"
            " WHERE state = 'pending' AND lock_state = 'holding'",
            "INDEX runs_fresh ON runs (queue, ready_at, id)"
            " WHERE state = 'pending' AND lock_state = 'holding' AND NOT in_backlog",
            "INDEX runs_undecided ON runs (schedule, state, slot) WHERE awaits IS NOT NULL",
            "INDEX runs_behind ON runs (schedule, blocker) WHERE awaits IS NOT NULL",
            "INDEX runs_of_head ON runs (head, schedule) WHERE head IS NOT NULL",
            "INDEX runs_ready_followers ON runs (lock, slot, id)"
            " WHERE head IS NOT NULL AND lock_state = 'waiting'",
            "INDEX runs_stopping ON runs (stop_reason) WHERE stop_reason IS NOT NULL",
            "INDEX runs_covered ON runs (covered_by) WHERE covered_by IS NOT NULL",
            "INDEX runs_waiting ON runs (ready_at) WHERE lock_state = 'waiting' AND origin <> 'backfill'",
            "INDEX runs_unsuccessful ON runs (state, id) WHERE state <> 'succeeded'",
        ],
    ),
    "schedule_labels": TableSchema(
        """
        label TEXT NOT NULL,
        schedule TEXT NOT NULL REFERENCES schedules ON UPDATE CASCADE ON DELETE CASCADE,
        PRIMARY KEY (schedule, label)
        """,
        ["INDEX schedule_labels_by_label ON schedule_labels (label, schedule)"],
    ),
    "run_labels": TableSchema(
        """
        label TEXT NOT NULL,
        run BIGINT NOT NULL REFERENCES runs ON DELETE CASCADE,
        PRIMARY KEY (run, label)
        """,
        ["INDEX run_labels_by_label ON run_labels (label, run)"],
    ),
    "claims": TableSchema(
        """
        schedule TEXT NOT NULL REFERENCES schedules ON UPDATE CASCADE ON DELETE CASCADE,
        series BIGINT NOT NULL,
        identity BIGINT NOT NULL,
        run BIGINT NOT NULL REFERENCES runs ON DELETE CASCADE,
        PRIMARY KEY (schedule, series, identity)
        """,
        ["INDEX claims_of_run ON claims (run)"],
    ),
    "dependencies": TableSchema(
        """
        schedule TEXT NOT NULL REFERENCES schedules ON UPDATE CASCADE ON DELETE CASCADE,
        upstream TEXT NOT NULL,
        root TEXT NOT NULL,
        is_leader BOOLEAN NOT NULL,
        PRIMARY KEY (schedule, upstream)
        """,
        [
            "INDEX dependencies_on ON dependencies (upstream, is_leader)",
            "INDEX dependencies_on_root ON dependencies (root, is_leader)",
            "INDEX dependencies_awaited ON dependencies (schedule) WHERE NOT is_leader",
        ],
    ),
    "flow_notes": TableSchema(
        """
        id $ID,
        schedule TEXT NOT NULL REFERENCES schedules ON UPDATE CASCADE ON DELETE CASCADE,
        lock TEXT NOT NULL,
        change TEXT NOT NULL,
        run BIGINT,
        slot BIGINT
        """,
        [
            "INDEX flow_notes_of_lock ON flow_notes (lock)",
            "INDEX flow_notes_of_leaders ON flow_notes (id) WHERE change = 'leader-run'",
        ],
    ),
    "attempts": TableSchema(
        """
        run BIGINT NOT NULL REFERENCES runs ON DELETE CASCADE,
        number BIGINT NOT NULL,
        key TEXT NOT NULL,
        runner TEXT NOT NULL,
        host TEXT NOT NULL,
        started DOUBLE PRECISION NOT NULL,
        ran TEXT NOT NULL,
        lock TEXT,
        deadline DOUBLE PRECISION,
        ended DOUBLE PRECISION,
        exit_code BIGINT,
        reason TEXT,
        detail TEXT,
        released BOOLEAN NOT NULL,
        output_size BIGINT NOT NULL DEFAULT 0,
        output_head $BYTES,
        output_tail $BYTES,
        pid BIGINT,
        survivor BIGINT,
        cpu_seconds DOUBLE PRECISION,
        peak_memory BIGINT,
        result TEXT,
        exception TEXT,
        is_check BOOLEAN NOT NULL DEFAULT FALSE,
        PRIMARY KEY (run, number)
        """,
        [
            "UNIQUE INDEX attempts_one_open ON attempts (run) WHERE ended IS NULL",
            "UNIQUE INDEX attempts_one_per_lock ON attempts (lock) WHERE ended IS NULL AND lock IS NOT NULL",
            "INDEX attempts_released ON attempts (run) WHERE released",
        ],
    ),
    "hooks": TableSchema(
        """
        id $ID,
        run BIGINT NOT NULL REFERENCES runs ON DELETE CASCADE,
        attempt BIGINT NOT NULL,
        hook TEXT NOT NULL,
        queue TEXT NOT NULL,
        key TEXT,
        runner TEXT,
        deadline DOUBLE PRECISION,
        survivor BIGINT
        """
    ),
    "missed_slots": TableSchema(
        """
        id $ID,
        schedule TEXT NOT NULL REFERENCES schedules ON UPDATE CASCADE ON DELETE CASCADE,
        series BIGINT NOT NULL,
        first BIGINT NOT NULL,
        last BIGINT NOT NULL,
        size BIGINT NOT NULL CHECK (size > 0),
        exact BOOLEAN NOT NULL,
        reason TEXT NOT NULL,
        cause TEXT,
        timing TEXT NOT NULL,
        recorded DOUBLE PRECISION NOT NULL,
        run BIGINT REFERENCES runs ON DELETE CASCADE,
        CHECK (first <= last)
        """,
        [
            "INDEX missed_slots_of_schedule ON missed_slots (schedule, last)",
            "INDEX missed_slots_of_run ON missed_slots (run) WHERE run IS NOT NULL",
        ],
    ),
    "failures": TableSchema(
        """
        id $ID,
        run BIGINT NOT NULL REFERENCES runs ON DELETE CASCADE,
        schedule TEXT REFERENCES schedules ON UPDATE CASCADE ON DELETE CASCADE,
        job TEXT NOT NULL,
        lock TEXT,
        hook TEXT,
        in_a_row BIGINT NOT NULL,
        ending TEXT NOT NULL,
        last_line TEXT NOT NULL
        """,
        [
            "INDEX failures_of_owner ON failures (schedule, job, lock)",
            "INDEX failures_of_run ON failures (run)",
        ],
    ),
    "episodes": TableSchema(
        """
        id $ID,
        kind TEXT NOT NULL,
        schedule TEXT REFERENCES schedules ON UPDATE CASCADE ON DELETE CASCADE,
        job TEXT,
        since DOUBLE PRECISION NOT NULL,
        alerted_at DOUBLE PRECISION
        """
    ),
    # Events and alerts outlive the schedules and runs that they name.
    "events": TableSchema(
        """
        id $ID,
        time DOUBLE PRECISION NOT NULL,
        kind TEXT NOT NULL,
        level TEXT NOT NULL CHECK (level = 'info' OR level = 'warning' OR level = 'error'),
        schedule TEXT,
        run BIGINT,
        actor TEXT NOT NULL,
        message TEXT NOT NULL,
        data TEXT NOT NULL,
        actor_kind TEXT NOT NULL DEFAULT 'runner',
        job TEXT
        """,
        [
            "INDEX events_of_schedule ON events (schedule, id)",
            "INDEX events_of_job ON events (job, id) WHERE job IS NOT NULL",
            "INDEX events_of_unscheduled_run ON events (run) WHERE job IS NOT NULL",
            "INDEX events_time ON events (time)",
            "INDEX events_unusual ON events (level, id) WHERE level <> 'info'",
        ],
    ),
    "alerts": TableSchema(
        """
        id $ID,
        created DOUBLE PRECISION NOT NULL,
        due DOUBLE PRECISION NOT NULL,
        kind TEXT NOT NULL,
        schedule TEXT,
        run BIGINT,
        address TEXT NOT NULL,
        channel TEXT NOT NULL,
        title TEXT NOT NULL,
        body TEXT NOT NULL,
        tries BIGINT NOT NULL,
        error TEXT,
        error_fix TEXT,
        notifier TEXT
        """,
        ["INDEX alerts_of_channel ON alerts (channel, id)", "INDEX alerts_due ON alerts (due)"],
    ),
    "runners": TableSchema(
        """
        id TEXT PRIMARY KEY,
        host TEXT NOT NULL,
        pid BIGINT NOT NULL,
        started DOUBLE PRECISION NOT NULL,
        seen DOUBLE PRECISION NOT NULL,
        serves TEXT NOT NULL,
        fingerprint TEXT,
        stopped DOUBLE PRECISION,
        told_silent BOOLEAN NOT NULL,
        keeps_schedules BOOLEAN NOT NULL DEFAULT TRUE,
        version TEXT
        """,
        ["INDEX runners_up ON runners (started) WHERE stopped IS NULL"],
    ),
    "tombstones": TableSchema(
        """
        name TEXT PRIMARY KEY,
        created DOUBLE PRECISION NOT NULL,
        last_slot BIGINT NOT NULL,
        handled TEXT NOT NULL
        """
    ),
    "tokens": TableSchema(
        """
        name TEXT PRIMARY KEY,
        hash TEXT NOT NULL UNIQUE,
        read_only BOOLEAN NOT NULL,
        created DOUBLE PRECISION NOT NULL,
        created_by TEXT NOT NULL
        """
    ),
    "boots": TableSchema(
        """
        schedule TEXT NOT NULL REFERENCES schedules ON UPDATE CASCADE ON DELETE CASCADE,
        host TEXT NOT NULL,
        boot TEXT NOT NULL,
        PRIMARY KEY (schedule, host)
        """
    ),
}
"""Each comes after those that it refers to."""


def create_table(db: Database, table: str, name: str | None = None) -> None:
    """Without its indexes, and under another name if one is given."""
    db.execute(f"CREATE TABLE {name or table} ({Template(TABLES[table].columns).substitute(db.types)})")


def create_indexes(db: Database, table: str) -> None:
    """Those that it lacks."""
    for index in TABLES[table].indexes:
        db.execute("CREATE " + index.replace("INDEX", "INDEX IF NOT EXISTS", 1))


def create(db: Database) -> None:
    for table in TABLES:
        create_table(db, table)
        create_indexes(db, table)
