"""What each page says, and what each form does, on both stores."""

import json
import re

import pytest

from recur.actions.pause import pause
from recur.actions.runs import trigger
from recur.actions.schedules import cancel_series
from recur.actions.state import backup
from recur.engine.boot import create_boot_runs
from recur.model.outcome import Ending, Outcome, Usage
from recur.model.runner import Boot
from recur.queries import invariants
from recur.queries.details import schedule_details
from recur.queries.records import run_records
from recur.queries.selector import Selector
from recur.render.runs import run_note
from recur.web.plots import plots
from recur.wording import relative
from tests.support.world import World

MARKUP = "<img src=x onerror=alert(1)>"
FILE = f"""
schedules:
  backup:
    every: day
    at: 02:00
    timezone: Europe/Rome
    command: echo '{MARKUP}'
    env: {{PASSWORD: s3cret-value}}
    notify: https://hooks.example.org/s3cret-path
    ping: https://ping.example.org/s3cret-ping
  rollup: {{every: hour, misfire: skip, command: 'true'}}
"""


@pytest.fixture
def dashboard(world, serve):
    world.sync(FILE)
    return serve(world)


def every_page(dashboard, world):
    paths = [
        "/",
        "/?show=removed",
        "/timeline",
        "/timeline?span=6h",
        "/timeline?span=hour",
        "/runs",
        "/events",
        "/one-offs",
    ]
    for (name,) in world.db.rows("SELECT name FROM schedules"):
        paths += [f"/schedules/{name}{rest}" for rest in ("", "/reschedule", "/backfill", "/why")]
        paths += [f"/runs?schedule={name}", f"/events?schedule={name}"]
    return {path: dashboard.page(path) for path in paths + [f"/runs/{run.id}" for run in world.runs()]}


def test_a_failure_and_a_gap_are_told_with_no_secret_and_no_markup(dashboard, world):
    world.at("2027-03-10T03:30Z").work_off(code=3, output=f"\x1b[31m{MARKUP}\x1b[0m\xff".encode("latin-1"))
    pause(world.session, Selector(("rollup",)), reason=f"`{MARKUP}`")
    pages = every_page(dashboard, world)
    for page in [
        *pages.values(),
        dashboard.page("/?q=%22><img+src=x>"),
        dashboard.get("/schedules/<img src=x>".replace(" ", "%20")),
    ]:
        assert "s3cret" not in page.body and "<img src=x" not in page.body
        assert not re.search(r" style=|<style|<script(?![^>]* src=)", page.body)

    assert "1 schedule needs attention" in pages["/"].text
    assert f"backup run 1 failed (exit 3); last output: {MARKUP}" in pages["/"].text
    assert "At 02:00 every day in 21h30m Thu 11 Mar, 02:00 CET" in pages["/"].text
    assert 'aria-label="1 failed; the newest failed"' in pages["/"].body
    assert "PASSWORD=***" in pages["/schedules/backup"].text
    assert re.search("3 slots : missed .*no runner.* recur backfill rollup", pages["/schedules/rollup"].text)
    assert f"{MARKUP}\ufffd" in pages["/runs/1"].text
    whole = dashboard.page("/runs/1/output.txt")
    assert whole.headers["content-type"].startswith("text/plain") and f"\x1b[31m{MARKUP}" in whole.body


def test_every_state_can_be_shown_and_no_look_runs_a_provider(world, serve, tmp_path):
    (tmp_path / "times.py").write_text(
        "import datetime, pathlib\n"
        "def later(after):\n"
        "    pathlib.Path('asked').touch()\n"
        "    return after + datetime.timedelta(hours=2)\n"
    )
    kept = """
        jobs: {loose: {command: [echo, a b], args: [c]}}
        schedules:
          halted: {every: 10m, misfire: all, max_backlog: 2, command: 'true'}
          finished: {every: hour, max_runs: 1, command: 'true'}
          retrying: {every: hour, retry: 2, call: 'times:later', args: {a: 1}, on_failure: 'true'}
          boot: {cron: '@reboot', command: 'true'}
          provided: {provider: 'times:later', command: 'true'}
          cancelled: {every: hour, command: 'true'}
          damaged: {every: hour, exclude: [sun], command: 'true'}
          zoneless: {every: hour, command: 'true'}
          blackout: {every: hour, blackout: 'wed 00:30..04:00', command: 'true'}
          disabled: {every: hour, enabled: false, command: 'true'}
    """
    world.sync(kept.rstrip() + "\n          removed: {every: hour, command: 'true'}")
    world.at("2027-03-10T01:00Z").work_off(code=1)
    world.sync(kept)
    cancel_series(world.session, "cancelled")
    trigger(world.session, "loose")
    world.step()
    world.db.execute("UPDATE schedules SET timing = 'cut sh' WHERE name = 'damaged'")
    world.db.execute(
        "UPDATE schedules SET timing = ? WHERE name = 'zoneless'", ['{"every":"1h","timezone":"Mars"}']
    )
    (tmp_path / "asked").unlink()

    pages = every_page(serve(world), world)
    for name in ("halted", "finished", "cancelled", "removed", "blackout", "disabled"):
        assert f"{name} {name.capitalize()}" in pages[f"/schedules/{name}"].text
    assert "damaged Broken" in pages["/schedules/damaged"].text
    assert (
        "It will be tried again at 2027-03-10 01:00:30 UTC, in 30s."
        in pages[f"/runs/{world.runs('retrying')[0].id}"].text
    )
    assert "Wed 10 Mar, 02:00:30 UTC" in pages["/schedules/provided"].text
    assert not (tmp_path / "asked").exists()


def test_actions_call_the_ops_at_the_version_shown(dashboard, world):
    assert "Run 1 of backup is triggered" in dashboard.press("/schedules/backup/trigger", version=1).text
    for path in (
        "schedules/backup/trigger",
        "schedules/backup/pause",
        "schedules/backup/resume",
        "runs/1/cancel",
        "runs/1/requeue",
    ):
        assert "Not done: backup is at version 2, not 1" in dashboard.press(f"/{path}", version=1).text
    dashboard.press("/runs/1/cancel", version=2)
    assert world.run(1).state == "cancelled"
    dashboard.press("/runs/1/requeue", version=3)
    assert world.run(1).state == "pending"

    assert "Not done" in dashboard.press("/schedules/rollup/pause", until="soonish").text
    dashboard.press("/schedules/rollup/pause", until=" 9h ", reason="naïve & new")
    paused = world.schedule("rollup").hold.pause
    assert (paused.until, paused.reason) == (world.now + 9 * 3600, "naïve & new")
    world.later("3h")
    assert "3 owed slots discarded" in dashboard.press("/schedules/rollup/resume", skip="on").text
    assert {event.actor for event in world.events("run")} == {"tester (dashboard)"}
    assert invariants.violations(world.db) == []


def test_bad_addresses_are_explained(dashboard, world):
    trigger(world.session, "backup")
    for path, status, words in [
        ("/schedules/bakup", 404, "did you mean backup?"),
        ("/schedules/%00", 404, "there is no schedule"),
        ("/runs/" + "9" * 20, 404, "there is no run"),
        ("/runs/" + "9" * 5000, 404, "there is no"),
        ("/runs/1/output?attempt=7", 404, "run 1 has no attempt 7"),
        ("/nowhere/", 404, "no such page"),
        ("/?page=-1", 400, "not a whole number"),
        ("/?show=odd", 400, "use one of: all, trouble"),
        ("/timeline?span=year", 400, "use one of: day"),
        ("/?q=%00%FF&prefix=x", 200, "No schedule here matches"),
        ("/schedules/backup?before=" + "9" * 18, 200, "Pending"),
    ]:
        answer = dashboard.get(path)
        assert (answer.status, words in answer.text) == (status, True), path[:40]


def test_paging_keeps_the_search(small_world, serve):
    entries = "".join(f"  tenant-{number:02}: {{every: day, command: 'true'}}\n" for number in range(55))
    small_world.sync(f"schedules:\n{entries}")
    dashboard = serve(small_world)
    following = re.search(r'rel="next" href="([^"]*)"', dashboard.page("/?q=tenant").body)[1]
    assert following == "/?page=2&amp;q=tenant"
    assert re.findall(r'id="schedule-tenant-(\d+)', dashboard.page("/?page=2&q=tenant").body) == [
        "50",
        "51",
        "52",
        "53",
        "54",
    ]


def test_output_goes_on_from_an_offset(dashboard, world):
    trigger(world.session, "backup")
    world.work_off(output=b"one two")
    more = json.loads(dashboard.page("/runs/1/output?offset=4").body)
    assert more == {
        "text": "two",
        "last_line": "",
        "offset": 7,
        "clipped": False,
        "cut_bytes": 0,
        "ended": True,
    }


def test_a_failing_schedule_is_not_badged_active(dashboard, world):
    world.later("1h").step()
    world.end(code=1)
    assert re.search(r"<h1>rollup .*Failing</span></h1>", dashboard.page("/schedules/rollup").body)


def test_the_timeline_favours_no_zone_and_hides_no_brief_run(dashboard, world):
    world.later("1h").work_off()
    text = dashboard.page("/timeline").text
    assert "Europe/Rome" not in text and "UTC" in text and "under 0.1 at the busiest" in text


def test_jitter_and_calendars_read_as_the_commands_give_them(small_world, serve):
    world, keys = small_world, "jitter: 9h, command: 'true'"
    world.sync(f"""
        schedules:
          backup: {{every: day, exclude: [sat, sun, 2027-12-24..2027-12-26], {keys}}}
          boot: {{cron: '@reboot', {keys}}}
    """)
    create_boot_runs(world.db, world.arrive(), Boot(kernel="first", init_born=0, age=30))
    schedule, dashboard = world.schedule("backup"), serve(world)
    assert "Run 1 is waiting for its jitter, and starts at 2027-03-10" in dashboard.page("/runs/1").text
    for path in ("/", "/schedules/backup"):
        assert (
            relative(schedule.next_run + schedule.cursor.jitter_offset, world.now)
            in dashboard.page(path).text
        )
    assert "exclude sat, sun, 2027-12-24..2027-12-26" in dashboard.page("/schedules/backup").text


def test_the_slots_that_a_restore_left_unknown_are_shown(small_world, serve, tmp_path):
    restored = World(backup(small_world.db, str(tmp_path / "restored.db")), tmp_path)
    restored.later("3h").work_off()
    dashboard = serve(restored)
    assert "1 slot unknown" in dashboard.page("/timeline").body
    assert "may have run since" in (page := dashboard.page("/schedules/backup").body)
    assert "--force" in page
    restored.close()


def test_the_heading_counts_what_is_listed(dashboard, world):
    world.later("1h").work_off(code=1)
    page = dashboard.page("/?show=paused&q=o")
    assert "0 schedules found" in page.text and "No schedule under Paused matches" in page.text
    assert 'href="/timeline?q=o&amp;show=paused"' in page.body


def test_the_overview_tells_of_pauses_retries_and_a_runner_that_takes_no_slots(small_world, serve):
    world, dashboard = small_world, serve(small_world)
    world.sync("schedules: {backup: {every: hour, retry: 2, command: 'true'}}")
    world.later("1h").work_off(code=1)
    assert "1 pending: retry in 30s" in dashboard.page("/").text
    world.later("30s").work_off()
    text = dashboard.page("/").text
    assert "All is well" in text and "up for 30s" in text

    world.later("62m")
    text = dashboard.page("/").text
    assert "alive, but not taking due slots" in text and "up for" not in text
    pause(world.session, Selector(("backup",)))
    assert "Every schedule is paused" in dashboard.page("/").text


def test_what_runs_used_is_plotted_by_when_they_started(small_world, serve):
    world = small_world
    for wait, seconds in (("1m", 1), ("59s", 2), ("178s", 4)):
        trigger(world.later(wait).session, "backup")
        world.step()
        world.later(f"{seconds}s").end(usage=Usage(seconds / 4, seconds * 10**7))
    drawn = plots(schedule_details(world.session, "backup").recent_runs)
    assert [(plot.title, plot.scale[0]) for plot in drawn] == [
        ("Duration", "4.0s"),
        ("CPU time", "1.0s"),
        ("Peak memory", "40MB"),
    ]
    for plot in drawn:
        assert [(column.x, column.height) for column in plot.columns] == [(0, 25), (24.38, 50), (97.5, 100)]
    assert "Run 2 succeeded: 20MB" in serve(world).page("/schedules/backup").text


def test_a_runs_result_is_shown_as_text(small_world, serve):
    trigger(small_world.session, "backup")
    [start] = small_world.step()
    small_world.step([(start.ref, Outcome(start.ref.key, Ending.EXIT, exit_code=0, result='["<b>"]'))])
    assert 'It returned ["<b>"]' in serve(small_world).page("/runs/1").text


def test_a_wait_for_only_if_and_its_refusal_are_told_as_the_commands_tell_them(small_world, serve):
    world, dashboard = small_world, serve(small_world)
    world.sync("""
        schedules:
          backup: {every: hour, command: work, only_if: {command: check, wait: 30m, poll: 5m}}
          mail: {every: hour, command: work, only_if: check}
    """)
    world.later("1h").step()
    world.end(code=1)
    waiting, skipped = run_records(world.db, world.runs())
    for address in ("/", "/runs", "/schedules/backup"):
        assert run_note(waiting, world.now) in dashboard.page(address).text
    assert "waits for its condition" in dashboard.page(f"/runs/{waiting.id}").text
    page = dashboard.page(f"/runs/{skipped.id}")
    assert "only_if said no" in page.text and "Failed" not in page.text
