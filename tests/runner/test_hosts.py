"""Several hosts on one PostgreSQL."""

import os
import signal
import time
from contextlib import closing

import pytest

from recur.engine import heartbeats
from recur.errors import RecurError
from recur.queries import invariants
from recur.runner.options import Intervals
from recur.store import missed_slots
from recur.store.location import open_state
from soak.forwarder import Forwarder
from tests.process.harness import is_alive
from tests.support.waiting import eventually

FILE = """
    queues: {far: 9}
    schedules:
      held: {$NEVER, queue: far, command: $HELD}
      tick: {every: 1s, command: echo $RECUR_SLOT >> slots}
"""
HASTY = Intervals(heartbeat_seconds=0.5, silent_after_seconds=2, frozen_after_seconds=1)


def test_an_outage_kills_no_job_and_loses_no_result(shared_site, postgres_server):
    site = shared_site
    site.define(FILE)
    runner = site.runner(host="a")
    run, pid, _ = site.held()
    site.db.close()
    postgres_server.stop("immediate")
    try:
        site.says(runner, "nothing new starts")
        site.release()
        latecomer = site.launch(host="b")
        site.says(latecomer, "waiting for it")
        since = time.time()
        eventually(lambda: not is_alive(pid) and time.time() > since + 2)
    finally:
        postgres_server.start()
    assert site.ended(run) == ("failed", "exit", 7)
    site.says(latecomer, "runner started")
    assert eventually(lambda: missed_slots.touching(site.db, "tick"))[0].reason == "coalesced"
    assert runner.log.read_text().count(" error   can't use") == 1 and not invariants.violations(site.db)


def test_a_change_wakes_runners_that_would_otherwise_sleep_on(site_on_each_store):
    """Whichever of the two makes the run, only one serves its queue."""
    site = site_on_each_store
    site.define("{queues: {far: 1}, schedules: {job: {$NEVER, queue: far, command: 'true'}}}")
    drowsy = Intervals(heartbeat_seconds=999, peer_check_seconds=999)
    site.runner(host="near", queues=["default"], intervals=drowsy)
    site.runner(host="far", queues=["far"], intervals=drowsy)
    assert site.ended(site.trigger("job"))[0] == "succeeded"
    site.define("{queues: {far: 1}, schedules: {job: {every: 1s, queue: far, command: 'true'}}}")
    site.succeeds("job")
    assert {site.attempt(run.id).host for run in site.runs(state="succeeded")} == {"far"}


def test_a_connection_that_hangs_is_given_up(shared_site, postgres_server):
    site = shared_site
    site.define(FILE)
    with closing(Forwarder(site.folder, postgres_server.folder)) as forwarder:
        forwarded = {"RECUR_DB": site.location.replace(postgres_server.folder, str(site.folder))}
        runner = site.runner(env=forwarded, intervals=HASTY)
        run, *_ = site.held()
        forwarder.stall()
        site.release()
        site.says(runner, "the server has not answered")
        forwarder.resume()
        assert site.ended(run) == ("failed", "exit", 7)
        site.succeeds("tick")


def test_a_writer_that_freezes_within_a_batch_is_evicted(shared_site):
    site = shared_site
    site.define(FILE)
    with open_state(site.location) as frozen:
        line = frozen.connection.pgconn
        line.exec_(b"BEGIN")
        line.enter_pipeline_mode()
        line.send_query_params(b"SELECT pg_advisory_xact_lock(1919247221, 0)", None)
        line.send_flush_request()
        line.flush()
        line.get_result()
        site.runner(intervals=HASTY)
        site.succeeds("tick")


def test_a_silent_host_keeps_its_locks_and_returns_with_the_truth(shared_site):
    site = shared_site
    site.define(FILE)
    near = site.runner(host="near", queues=["default"], intervals=HASTY)
    far = site.runner(host="far", queues=["far"], intervals=HASTY)
    run, pid, supervisor = site.held()
    assert site("logs", run, env=site.on("near")).stdout == f"{pid} {supervisor}\n"
    far.send_signal(signal.SIGSTOP)
    site.says(near, "far has been silent")
    site.succeeds("tick")
    assert site.run(run).state == "running"

    site.db.execute(
        "UPDATE runners SET seen = seen - ? WHERE host = 'far'", [heartbeats.SILENT_AFTER_SECONDS]
    )
    assert site.json("runners", "--release", "far")["runs"] == [run]
    assert site.ended(run) == ("failed", "interrupted", None)
    site.release()
    far.send_signal(signal.SIGCONT)
    eventually(lambda: site.ended(run) == ("failed", "exit", 7))
    assert site.output(run).endswith("late\n")
    eventually(lambda: len(heartbeats.live_runners(site.db)) == 2)
    assert {site.attempt(run.id).host for run in site.runs("tick", "succeeded")} == {"near"}


def test_an_older_file_never_undoes_a_newer_sync(shared_site):
    site = shared_site
    stale = site.folder / "stale.yaml"
    stale.write_text("schedules: {old: {every: year, command: 'true'}}")
    os.utime(stale, (0, time.time() - 60))
    site.define("schedules: {new: {$NEVER, command: 'true'}}")
    runner = site.start_runner("--file", stale, env=site.on("stale"))
    assert "is older than the copy last synced" in runner.log.read_text()
    assert site.db.rows("SELECT name FROM schedules WHERE NOT removed") == [("new",)]
    assert "the file on stale differs" in site("status").stdout

    stale.write_text(site.file.read_text())
    runner.send_signal(signal.SIGHUP)
    site.says(runner, "synced", times=3)
    eventually(lambda: "differs" not in site("status").stdout)


@pytest.mark.parametrize("password", ["hunter/two", "12/hunter", "hunter@two", "hunter%two", "/hunter"])
def test_a_password_that_breaks_the_url_is_not_shown(password):
    pytest.importorskip("psycopg")
    with pytest.raises(RecurError) as refusal:
        open_state(f"postgresql://user:{password}@/jobs?host=/nowhere")
    assert "hunter" not in str(refusal.value)
