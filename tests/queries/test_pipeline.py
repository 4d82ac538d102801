"""What the views say of schedules with `after`."""

import pytest

from recur.actions.pause import pause
from recur.actions.runs import cancel_run, requeue, trigger
from recur.actions.schedules import cancel_series
from recur.engine import retention
from recur.errors import Refused
from recur.model.event import Actor
from recur.queries.details import schedule_details
from recur.queries.explain import explain
from recur.queries.gaps import gaps
from recur.queries.pipeline import graph, grid
from recur.queries.selector import Selector
from recur.queries.status import status
from recur.render.blocks import Screen, TableBlock, plain_lines
from recur.render.details import details_blocks
from recur.render.explain import ExplanationText
from recur.render.gaps import gap_command, gap_text
from recur.render.json import status_record
from recur.render.status import status_blocks
from recur.runner.lookout import look
from recur.store import alerts
from tests.support.flows import end, file
from tests.support.world import backfill

HOURLY = "every: hour"
ETL = {
    "extract": HOURLY,
    "prices": "every: day",
    "transform": "after: extract",
    "load": "after: [transform, prices]",
    "report": "cron: '0 */3 * * *', after: load",
}
NOTIFY = "defaults: {notify: {command: 'true'}}\n"
on_sqlite = pytest.mark.parametrize("location", ["sqlite"], indirect=True)


def hours(world, *codes):
    """Each hour's first processes end with its code."""
    for code in codes:
        if world.later("1h").step():
            world.end(code=code)
        world.work_off()
        with world.db.writing():
            world.db.execute("UPDATE runners SET seen = ?", [world.now])
        look(world.db, Actor.runner("test"))


def trouble(world, *names):
    found = status_record(world.session, status(world.db, Selector(names))).trouble
    return [(each.schedule, each.cause, each.fix) for each in found]


def listed(world, name=None):
    return [(gap.schedule, gap_text(gap, world.now), gap_command(gap)) for gap in gaps(world.db, name)]


def why(world, name, when=None):
    return ExplanationText(explain(world.db, name, when))


def titles(world):
    return [alert.title for alert in alerts.TABLE.select(world.db, "ORDER BY id")]


def test_a_graph_has_what_is_joined_to_a_schedule_and_a_grid_shows_where_each_slot_stopped(world):
    world.sync(file(ETL | {"alone": "every: day"}))
    assert graph(world.db, "alone") is None
    whole, cut = graph(world.db, "transform"), graph(world.db, "report", 2)
    assert [(step.name, step.depth) for step in whole.steps] == list(zip(ETL, [0, 0, 1, 2, 3], strict=True))
    assert [(step.name, step.after) for step in cut.steps] == [("load", ()), ("report", ("load",))]
    assert (whole.is_cut, cut.is_cut) == (False, True)

    world.later("1h").work_off()
    world.later("1h").step()
    end(world, "extract")
    end(world, "transform", code=1)
    drawn = grid(world.db, whole, "load")
    assert [step.name for step in drawn.steps] == ["extract", "transform", "load"]
    assert [[run.state for run in slot.runs.values()] for slot in drawn.slots] == [
        ["succeeded"] * 3,
        ["succeeded", "failed", "blocked"],
    ]
    assert [slot.stopped_at and slot.stopped_at.name for slot in drawn.slots] == [None, "transform"]
    assert grid(world.db, whole, "load", count=1).has_earlier
    assert grid(world.db, whole, "load", before=drawn.slots[1].slot).slots == drawn.slots[:1]


def test_a_failure_is_given_once_with_what_it_blocks(world):
    world.sync(NOTIFY + file(ETL))
    hours(world, 1)
    cause = "run 1 failed (exit 1); that blocks load, transform"
    assert trouble(world) == [("extract", cause, "recur logs 1; recur requeue 1")]
    assert listed(world) == [("extract", cause, "recur requeue 1")]
    [alert] = alerts.TABLE.select(world.db, "")
    assert "It blocks transform, load, report, " in alert.body and alert.body.endswith("recur requeue 1")

    alone = [("load", "run 3 is blocked by run 1 of extract, which failed", "recur requeue 1")]
    assert trouble(world, "load") == listed(world, "load") == alone
    text = why(world, "load")
    assert "In extract, " in str(text) and "exit 1" in str(text) and text.command == "recur requeue 1"


def test_the_end_of_a_chain_has_every_cause_above_it(world):
    chain = {f"s{number}": f"after: s{number - 1}" for number in range(1, 9)}
    world.sync(file({"s0": HOURLY, "side": HOURLY} | chain | {"s4": "after: [s3, side]"}))
    world.later("1h").step()
    end(world, "s0", code=1)
    end(world, "side", code=1)
    world.work_off()
    first, side = (world.runs(name)[0].id for name in ("s0", "side"))
    fixes = {name: fix for name in chain for _, _, fix in trouble(world, name)}
    assert fixes == {name: f"recur requeue {first}" + f" {side}" * (name >= "s4") for name in chain}


def test_one_command_repairs_every_failure_in_a_window(world):
    world.sync(NOTIFY + file(ETL))
    hours(world, 1)
    world.later("1h").step()
    end(world, "extract")
    end(world, "transform", code=1)
    hours(world, 0)
    cause = f"run {world.runs('report')[0].id} is blocked by run 1 of extract, which failed, and by 1 other"
    assert trouble(world) == [("report", cause, "recur requeue 1 5")]
    assert why(world, "report").command == "recur requeue 1 5"
    requeue(world.session, [1, 5])
    world.work_off()
    hours(world, 0)
    assert trouble(world) == listed(world) == []
    assert titles(world)[-2:] == ["report is blocked", "report is no longer blocked"]


@on_sqlite
def test_other_targets_hear_that_their_step_is_blocked(world):
    world.sync(file(ETL | {"load": "after: transform, notify: {command: 'true'}"}))
    hours(world, 1)
    assert titles(world) == ["load is blocked"]
    cancel_run(world.session, 3)
    assert trouble(world, "load") == []


def test_missed_slots_are_the_cause_for_followers_and_other_dependents(world):
    world.sync(file(ETL | {"extract": f"{HOURLY}, misfire: skip"}))
    world.later("2h")
    hours(world, 0)
    command = "recur backfill extract --from 2027-03-10T01:00:00Z --to 2027-03-10T02:00:01Z"
    [(name, text, fix)] = listed(world)
    assert (name, fix) == ("extract", command) and text.endswith("that blocks load, report, transform")
    assert trouble(world)[0][2] == why(world, "report").command == command
    assert explain(world.db, "load", "01:00").outcome.fate == "blocked"


def test_a_follower_that_was_left_out_is_a_gap(world):
    world.sync(file(ETL | {"extract": f"{HOURLY}, misfire: skip"}))
    world.later("2h")
    hours(world, 0)
    backfill(world.session, "extract", "01:00", "02:30", only=True)
    world.work_off()
    command = "recur backfill transform --from 2027-03-10T01:00:00Z --to 2027-03-10T02:00:01Z"
    assert [(name, fix) for name, _, fix in listed(world)] == [("transform", command)]
    assert why(world, "load", "01:00").command.startswith("recur backfill transform")
    assert why(world, "report").command == command


@on_sqlite
@pytest.mark.parametrize("name", ["extract", "transform"])
def test_a_wait_for_a_paused_upstream_is_trouble_after_an_hour(world, name):
    world.sync(NOTIFY + file(ETL))
    pause(world.session, Selector((name,)))
    hours(world, 0)
    assert trouble(world) == []
    hours(world, 0, 0, 0)
    [(_, cause, fix)] = trouble(world)
    assert f"waits for {name}, which is paused" in cause and fix == f"recur resume {name}"
    assert why(world, "report").command == fix and len(titles(world)) == 1


@on_sqlite
def test_behind_a_cancelled_upstream_only_the_first_step_is_forced(world):
    world.sync(file(ETL | {"mail": "after: report"}))
    cancel_series(world.session, "extract")
    hours(world, 0, 0, 0)
    cause = "run 2 is blocked by extract, which is cancelled; that also holds up report"
    assert trouble(world) == [("mail", cause, "recur requeue 1 --force")]
    assert why(world, "mail").command == "recur requeue 1 --force"


@on_sqlite
def test_show_draws_the_graph(world):
    world.sync(file(ETL | {"archive": "after: extract"}))
    lines = list(plain_lines(details_blocks(Screen(), schedule_details(world.session, "load"))))
    assert lines[-6:] == [
        "  extract  every 1h",
        "  |- archive",
        "  `- transform",
        "     `- load  also after prices",
        "        `- report  0 */3 * * *",
        "  prices  every day",
    ]


@on_sqlite
def test_why_names_the_disabled_step_at_which_a_flow_ends(world):
    world.sync(file(ETL | {"transform": "after: extract, enabled: false"}))
    hours(world, 0)
    text = why(world, "load")
    assert "before transform, which is disabled" in str(text) and text.command is None


def test_status_repairs_every_slot_that_was_blocked_since_a_success(world):
    world.sync(file({"dump": HOURLY, "copy": "after: dump", "prune": "after: copy", "log": "after: dump"}))
    hours(world, 1, 0, 1, 1, 1)
    *_, first, second, third = (run.id for run in world.runs("dump"))
    command = f"recur requeue {first} {second} {third}"
    assert [fix for _, _, fix in trouble(world)] == [f"recur logs {third}; {command}"]
    [(_, cause, fix)] = trouble(world, "prune")
    assert fix == command and cause.endswith("which failed; earlier runs are blocked too")


@pytest.mark.parametrize("order", [sorted, reversed])
@pytest.mark.parametrize("later_hours", [0, 2], ids=["the last step", "every step"])
def test_runs_blocked_past_keep_are_repaired_in_order(world, order, later_hours):
    steps = {"dump": HOURLY, "copy": "after: dump", "prune": "after: copy, notify: {command: b}"}
    world.sync("keep: 10m\n" + file(steps))
    hours(world, 1, *[0] * later_hours)
    for _ in steps:
        list(retention.prune(world.later("11m").db, Actor.runner("test")))
    look(world.db, Actor.runner("test"))
    assert world.run(3).awaits is None and why(world, "prune", world.run(3).slot).command == "recur requeue 3"
    assert "still blocked" in alerts.TABLE.select(world.db, "WHERE kind = 'recovered'")[0].body
    for repair in order([gap.repair.runs for gap in gaps(world.db) if not gap.repair.force]):
        requeue(world.session, repair)
    for name in steps:
        assert [start.job.command for start in world.end() + world.step()] == [name]
    assert (world.end(), gaps(world.db)) == ([], [])


def test_an_alert_repairs_every_run_that_an_outage_blocked(world):
    world.sync(
        NOTIFY + file({"dump": f"{HOURLY}, misfire: skip", "report": f"{HOURLY}, misfire: all, after: dump"})
    )
    world.at("2027-03-10T03:30Z")
    hours(world, 0)
    [alert] = alerts.TABLE.select(world.db, "WHERE kind = 'blocked'")
    assert alert.body.endswith("recur backfill dump --from 2027-03-10T01:00:00Z --to 2027-03-10T04:00:01Z")


DAILY_REPORT = {"extract": f"{HOURLY}, misfire: skip", "load": "after: extract"} | {
    "report": "cron: '0 8 * * *', after: load"
}


def backfill_of(first, last):
    return f"recur backfill extract --from 2027-03-10T0{first}:00:00Z --to 2027-03-10T0{last}:00:01Z"


def test_one_line_repairs_separate_stretches_and_failures_of_a_window(world):
    world.sync(file(DAILY_REPORT))
    for code in (0, 1, 0):  # at 02:00, 04:00 and 06:00
        world.later("1h")
        hours(world, code)
    hours(world, 0, 0)
    failed = world.runs("extract")[1].id
    command = f"recur requeue {failed} && {backfill_of(1, 5)}"
    assert why(world, "report").command == trouble(world)[0][2] == listed(world, "report")[0][2] == command
    assert trouble(world)[0][1].endswith("and by more")
    assert [text.endswith("report") for _, text, _ in listed(world)] == [True] * 4

    requeue(world.session, [failed])
    backfill(world.session, "extract", "01:00", "05:00:01")
    world.work_off()
    assert trouble(world) == listed(world) == [] and world.runs("report")[0].state == "succeeded"


@on_sqlite
def test_a_repair_spans_no_slot_that_a_catch_up_run_stands_for(world):
    for misfire in ("skip", "once", "skip"):
        world.sync(file(DAILY_REPORT | {"extract": f"{HOURLY}, misfire: {misfire}"}))
        world.later("1h")
        hours(world, 0)
    hours(world, 0, 0)
    assert why(world, "report").command == f"{backfill_of(1, 1)} && {backfill_of(5, 5)}"


def test_a_recovery_says_whether_earlier_slots_are_still_blocked(world):
    world.sync(file({"dump": HOURLY + ", notify: {command: a}", "copy": "after: dump, notify: {command: b}"}))

    def recoveries():
        sent = alerts.TABLE.select(world.db, "WHERE kind = 'recovered' ORDER BY id")
        return [alert.body.split(": ")[-1] for alert in sent]

    hours(world, 1, 0)
    assert recoveries() == ["recur gaps", "recur gaps copy"]
    requeue(world.session, [1])
    world.work_off()
    hours(world, 1)
    requeue(world.session, [world.runs("dump")[-1].id])
    world.work_off()
    hours(world, 0)
    assert len(recoveries()) == 4 and "gaps" not in "".join(recoveries()[2:])


@on_sqlite
def test_a_refused_requeue_points_to_what_blocks_that_very_run(world):
    world.sync(file({"dump": HOURLY, "copy": "after: dump"}))
    hours(world, 1, 0)
    trigger(world.session, "dump")
    world.step()
    world.end(code=1)
    for run, command in (2, "`recur why copy 2027-03-10T01:00:00Z`"), (6, "`recur show 5`"):
        with pytest.raises(Refused) as refusal:
            requeue(world.session, [run])
        assert refusal.value.fix.startswith(command)


@on_sqlite
def test_why_knows_a_followers_slot_that_was_backfilled_from_before_it_was_added(world):
    world.sync(file({"dump": HOURLY, "copy": "after: dump"}))
    backfill(world.session, "dump", "2027-03-01 03:00", "2027-03-01 04:00", only=True)
    world.work_off()
    text = why(world, "copy", "2027-03-01 03:00")
    assert str(text).startswith("Nothing ran for 2027-03-01 03:00 UTC, which is before copy was added")
    assert text.command == "recur backfill copy --from 2027-03-01T03:00:00Z --to 2027-03-01T03:00:01Z"
    assert len(backfill(world.session, "copy", "2027-03-01 03:00", "2027-03-01 03:00:01").runs) == 1


@on_sqlite
def test_a_blocked_fan_does_not_push_its_cause_off_a_terminal(world):
    world.sync(file({"top": HOURLY} | {f"step{number}": "after: top" for number in range(40)}))
    hours(world, 1)
    blocks = status_blocks(Screen(width=100), status(world.db), None)
    [table] = [block for block in blocks if isinstance(block, TableBlock)]
    assert len(table.rows) == 31 and table.rows[0][0][0] == "top"
