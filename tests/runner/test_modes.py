"""`recur run --once` does what is due, waits for it, and exits."""

import time

from recur.queries import invariants
from tests.support.command import PROGRAM, as_process_1
from tests.support.released import Released


def test_a_backlog_is_worked_off_in_order(site_on_each_store):
    site = site_on_each_store
    site.define_earlier(30, "schedules: {all: {every: 1s, misfire: all, command: echo $RECUR_SLOT >> slots}}")
    began = time.time()
    site("run", "--once")
    slots = (site.folder / "slots").read_text().split()
    assert slots == sorted(set(slots)) and len(slots) == len(site.runs("all", "succeeded")) >= 30
    assert site.runs()[-1].slot >= int(began) and not invariants.violations(site.db)


def test_more_is_due_than_may_run_at_once(site):
    alone = "{every: 1h, command: mkdir only-one; rmdir only-one}"
    entries = ", ".join(f"job-{number}: {alone}" for number in range(120))
    site.define_earlier(3600, f"{{concurrency: 1, schedules: {{{entries}}}}}")
    assert site.launch(once=True).wait(60) == 0
    assert len({run.schedule for run in site.runs(state="succeeded")}) == 120 == len(site.runs())


def test_providers_retries_and_hooks_are_seen_through(site):
    (site.folder / "when.py").write_text(
        "import datetime\ndef hourly(after): return after + datetime.timedelta(hours=1)"
    )
    site.define_earlier(
        3 * 3600 + 60,
        """
        schedules:
          provided: {provider: "when:hourly", misfire: all, command: 'true'}
          flaky:
            every: 1h
            command: '[ $RECUR_ATTEMPT = 2 ]'
            retry: {times: 1, delay: 1s}
            on_success: sleep 0.1; touch hooked
    """,
    )
    assert site.launch(once=True).wait(30) == 0
    assert [run.state for run in site.runs("provided")] == ["succeeded"] * 3
    assert [(run.state, run.attempts) for run in site.runs("flaky")] == [("succeeded", 2)]
    assert (site.folder / "hooked").exists()


def test_beside_another_runner_nothing_is_doubled_and_its_jobs_are_not_awaited(site):
    site.define("""
        schedules:
          held: {$NEVER, command: $HELD}
          tick: {every: 1s, misfire: all, command: echo $RECUR_SLOT >> slots}
    """)
    site.runner()
    run, *_ = site.held()
    assert [once.wait(30) for once in [site.launch(once=True) for _ in range(3)]] == [0, 0, 0]
    site.succeeds("tick")
    slots = (site.folder / "slots").read_text().split()
    assert len(slots) == len(set(slots)) and site.run(run).state == "running"
    assert not site.events("run.adopted") and not site.events("runner.lost")


def test_reboot_runs_once_in_a_boot(site):
    site.sync_before_boot("schedules: {boot: {cron: '@reboot', command: 'true'}}")
    for _ in range(2):
        assert site.launch(once=True).wait(30) == 0
    assert [run.state for run in site.runs()] == ["succeeded"]


def test_reboot_runs_once_at_each_start_of_a_container(site):
    site.write("schedules: {boot: {cron: '@reboot', command: 'true'}}")
    twice = f"{PROGRAM} run --once && {PROGRAM} run --once"
    for starts in (1, 2):
        assert site.start(*as_process_1(), "sh", "-c", twice, executable="env").wait(60) == 0
        assert [run.state for run in site.runs()] == ["succeeded"] * starts


def test_an_upgrade_is_no_boot(site, tmp_path):
    site.write("schedules: {boot: {cron: '@reboot', command: 'true'}}")
    Released(tmp_path / "released").run(site, "run", "--once")
    site("run", "--once")
    assert len(site.runs()) == 1
    assert site.start(*as_process_1(), PROGRAM, "run", "--once", executable="env").wait(60) == 0
    assert len(site.runs()) == 2
