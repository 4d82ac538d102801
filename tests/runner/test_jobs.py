"""What jobs, hooks and providers do to a live runner, and to each other."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from recur.actions.runs import cancel_run
from recur.queries import invariants
from recur.store import attempts
from tests.process.harness import is_alive, marked
from tests.support.waiting import eventually


def test_rows_from_the_field(site):
    site.define("""
        schedules:
          piped: {$NEVER, timeout: 1s, command: "sh -c 'echo $$ $PPID >&2; exec sleep 999' | cat"}
          detaching: {$NEVER, command: "sleep 9999 > out.log & exit 0"}
          dump: {$NEVER, command: "false | gzip > out.gz"}
          warning: {$NEVER, command: "echo careful >&2"}
          lost: {$NEVER, command: only-in-a-login-shell}
          garbled: {$NEVER, command: 'printf "\\377\\033[2J"; exit 1'}
    """)
    runner = site.runner(env={"PATH": "/usr/bin:/bin"})
    piped, sleeper, _ = site.held("piped")
    expected = {
        "detaching": ("succeeded", None, 0),
        "dump": ("failed", "exit", 1),
        "warning": ("succeeded", None, 0),
        "lost": ("failed", "exit", 127),
        "garbled": ("failed", "exit", 1),
    }
    assert {name: site.ended(site.trigger(name)) for name in expected} == expected
    assert "PATH was /usr/bin:/bin" in site.attempt(site.runs("lost")[0].id).detail
    assert site.ended(piped)[1] == "timeout" and not is_alive(sleeper)
    assert site.held("piped") and "\033" not in runner.log.read_text()


def test_the_log_names_the_job_of_a_run_with_no_schedule(site):
    site.define("jobs: {remind: {command: 'true'}}")
    site.says(site.runner(), f"remind: run {site.trigger('remind')} succeeded")


def test_a_flood_of_output_is_bounded_and_holds_up_no_other_job(site):
    site.define("""
        schedules:
          flood: {$NEVER, log_limit: 100KB, command: "echo $$ $PPID; head -c 2G /dev/zero; exec yes"}
          quick: {$NEVER, command: 'true'}
    """)
    site.runner()
    flood, pid, _ = site.held("flood")
    eventually(lambda: Path(f"/proc/{pid}/comm").read_text() == "yes\n", timeout=120)
    assert site.ended(site.trigger("quick"))[0] == "succeeded"
    assert sum(path.stat().st_size for path in Path(site.db.spool).glob("*/*-1")) < 101_000
    cancel_run(site.session, flood)
    assert site.ended(flood)[0] == "cancelled"
    output = attempts.output(site.db, flood, 1)
    assert output.size > 2**31 and len(output.head + output.tail) == 100_000


def test_bad_neighbours_cost_a_schedule_no_slot(site):
    (site.folder / "when.py").write_text(
        "import datetime, os, time\n"
        "def soon(after):\n"
        "    if os.path.exists('hang'):\n"
        "        open('hanging', 'w').write(str(os.getpid()))\n"
        "        time.sleep(999)\n"
        "    return after + datetime.timedelta(seconds=1)\n"
    )
    site.define("""
        schedules:
          good: {every: 1s, command: 'true'}
          hanging: {provider: "when:soon", command: 'true'}
          hooked: {every: 1s, command: 'true', on_start: sleep 999, on_success: exit 9}
          corrupted: {every: 1s, command: 'true'}
    """)
    (site.folder / "hang").touch()
    site.db.execute("UPDATE schedules SET timing = '{nonsense' WHERE name = 'corrupted'")
    runner = site.runner()
    site.appears("hanging")
    site.succeeds("good", times=2)
    assert not site.events("provider.failed"), "the provider is still hanging"
    assert runner.log.read_text().count("corrupted: broken") == 1
    assert "the on_success hook" in site.events("hook.failed")[0].message
    assert not site.runs("hooked", "failed")
    # The first run starts whenever the runner does, which may be a moment before the next slot.
    second_slot = min(run.slot for run in site.runs("good")) + 1
    assert not [run for run in site.runs(state="skipped") if run.slot > second_slot]


def test_replace_stops_the_earlier_run_first(site):
    site.define("""
        schedules:
          newest: {every: 1s, overlap: replace, command: "exec 9> lock; flock -n 9; sleep 999"}
    """)
    site.runner()
    eventually(lambda: len(site.runs(state="cancelled")) >= 2)
    assert {run.reason for run in site.runs(state="cancelled")} == {"replaced"} and not site.runs(
        state="failed"
    )


def test_each_hook_runs_once_and_sees_the_run(site):
    site.define("""
        schedules:
          failing:
            {$NEVER, command: echo oops; exit 3, retry: {times: 1, delay: 0s},
             on_start: echo start $RECUR_ATTEMPT >> hooks, on_retry: echo retry $RECUR_ATTEMPT >> hooks,
             on_failure: echo failure $RECUR_EXIT_CODE $RECUR_REASON $RECUR_OUTPUT >> hooks}
    """)
    site.trigger("failing")
    assert site.launch(once=True).wait(30) == 0
    heard = sorted((site.folder / "hooks").read_text().splitlines())
    assert heard == ["failure 3 exit oops", "retry 1", "start 1", "start 2"]


def test_a_queues_limit_holds_over_two_runners(site_on_each_store):
    site = site_on_each_store
    site.define("""
        concurrency: 1
        queues: {single: 1}
        schedules:
          alone: {$NEVER, queue: single, overlap: concurrent, command: mkdir one; sleep 0.02; rmdir one}
          held: {$NEVER, overlap: concurrent, command: $HELD}
    """)
    site.runner(), site.runner()
    assert {site.ended(run)[0] for run in [site.trigger("alone") for _ in range(12)]} == {"succeeded"}
    both = [site.held()[0] for _ in range(2)]
    assert len({site.attempt(run).runner for run in both}) == 2, "a full runner leaves work to the other"
    assert not invariants.violations(site.db)


def test_no_secret_shows_and_the_state_is_private(site_on_each_store):
    site, secret = site_on_each_store, "hunter2-" + os.urandom(4).hex()
    (site.folder / "vars").write_text(f"KEY={secret}")
    site.write(f"""
        defaults:
          env: {{TOKEN: {secret}}}
          env_file: vars
          on_start: {{call: "os:sched_yield"}}
          on_failure: echo $TOKEN $KEY; false
        schedules: {{held: {{$NEVER, command: $HELD}}, dump: {{$NEVER, command: echo $RECUR_DB}}}}
    """)
    site.env["RECUR_DB"] = site.location.replace("recur@", f"recur:{secret}@")
    runner = site.start_runner("--log-format", "json", umask=0)
    run, *_ = site.held()
    shown = []
    for pid in marked(site.env["TEST_OWNER"]):
        with suppress(OSError):
            shown.append(Path(f"/proc/{pid}/cmdline").read_text())
    [spool] = site.folder.glob("*.spool")
    for path in [*site.folder.glob("state.db*"), spool, spool / "jobs", spool / "runners"]:
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077, path
    site.release()
    site.says(runner, "hook of run")
    dump = site.trigger("dump")
    assert site.ended(dump)[0] == "succeeded"
    shown += [
        runner.log.read_text(),
        site.output(dump),
        site("show", run, "--json").stdout,
        site("events").stdout,
    ]
    assert not [text for text in shown if secret in text]
