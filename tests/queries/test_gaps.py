from recur.actions import reschedule
from recur.actions.pause import pause
from recur.actions.runs import trigger
from recur.actions.schedules import cancel_series, restart
from recur.queries.gaps import gaps
from recur.queries.selector import Selector
from recur.render.gaps import gap_command, gap_text
from tests.queries.histories import day, hourly, paste, provided, run_hours, stop_runner
from tests.support.world import instant, short


def listed(world, name=None, since=None):
    matching = gaps(world.db, name, since and instant(day(since)))
    return [(short(gap.first)[11:16], short(gap.last)[11:16], gap.count, gap.reason) for gap in matching]


def commands(world, name=None):
    return [gap_command(gap) for gap in gaps(world.db, name)]


def test_like_runs_are_folded_until_another_fate_comes_between(world):
    hourly(world)
    run_hours(world, 1, 2, code=1)
    run_hours(world, 3)
    run_hours(world, 4, code=1)
    for hour in ("05", "06", "07"):
        world.at(day(f"{hour}:00")).step()
    assert listed(world) == [
        ("01:00", "02:00", 2, "failed"),
        ("04:00", "04:00", 1, "failed"),
        ("06:00", "07:00", 2, "skipped"),
    ]
    world.end()
    assert commands(world) == ["recur requeue 1 2", "recur requeue 4", "recur requeue 6 7"]
    text = gap_text(gaps(world.db)[2], world.now)
    assert text == "2 runs were skipped behind run 5; the next run will stand for them"
    assert listed(world, since="02:00")[0] == ("02:00", "02:00", 1, "failed")


def test_many_failures_are_named_by_a_flag_only_when_it_takes_in_no_others(world):
    hourly(world)
    run_hours(world, *range(1, 13), code=1)
    assert commands(world) == ["recur requeue --failed roll --since 2027-03-10T01:00:00Z"]
    trigger(world.session, "roll")
    world.work_off(code=1)
    assert commands(world) == ["recur requeue 1 2 3 4 5 6 7 8 9 10 11 12"]


def test_a_catch_up_run_leaves_a_gap_only_if_it_fails(world):
    hourly(world)
    world.at(day("03:30")).step()
    assert listed(world) == []
    world.end(code=1)
    assert listed(world) == [("01:00", "03:00", 3, "failed")]
    paste(world, *commands(world))
    world.work_off()
    assert listed(world) == []


def test_one_outage_after_another_is_one_gap(world):
    hourly(world, "misfire: skip")
    for time in ("02:30", "04:30"):
        world.at(day(time)).step()
        stop_runner(world)
    [gap] = gaps(world.db)
    assert gap_text(gap, world.now) == "missed while no runner was up, and not made up for (misfire: skip)"
    assert listed(world, since="02:30") == [("03:00", "04:00", 2, "missed")]

    # The new timing has slots between the two ranges, and they are no part of the gap.
    reschedule.reschedule(world.session, "roll", {"cron": "*/10 * * * *", "timezone": "Asia/Kolkata"})
    assert len(paste(world, gap_command(gap)).runs) == 4
    assert listed(world) == []


def test_gaps_of_an_edited_skip_are_repaired_once(world):
    hourly(world, "misfire: skip")
    reschedule.skip(world.session, "roll", 3)
    reschedule.reschedule(world.session, "roll", {"cron": "30 * * * *"})
    world.at(day("04:45")).step()
    reschedule.reschedule(world.session, "roll", {"cron": "15 * * * *"})
    for command in commands(world) * 2:
        paste(world, command)
    ran = sorted(short(run.slot)[11:16] for run in world.runs())
    assert ran == ["00:30", "01:30", "02:30", "03:30", "04:30"]


def test_skipped_slots_become_gaps_as_they_go_by(world):
    hourly(world)
    reschedule.skip(world.session, "roll", 3)
    assert listed(world) == []
    assert listed(world.at(day("02:00"))) == [("01:00", "02:00", 2, "discarded")]
    assert len(paste(world, *commands(world)).runs) == 2


def test_owed_slots_are_gaps_while_something_holds_them(world):
    hourly(world, "misfire: all, max_backlog: 3")
    world.at(day("04:30"))
    assert (listed(world), commands(world)) == ([("01:00", "04:00", 4, "no-runner")], ["recur run"])
    world.step()
    assert (listed(world), commands(world)) == ([("01:00", "04:00", 4, "halted")], ["recur resume roll"])
    pause(world.session, Selector(("roll",)))
    assert listed(world) == [("01:00", "04:00", 4, "paused")]
    paste(world, *commands(world))
    world.step()
    assert listed(world) == []


def test_what_a_provider_owes_is_not_counted(world):
    provided(world)
    [gap] = gaps(world.at(day("04:30")).db)
    assert (short(gap.first), gap.count, gap.exact) == (day("01:00"), 1, False)


def test_a_broken_schedule_is_synced_first(world):
    hourly(world)
    run_hours(world, 1, code=1)
    world.db.execute("UPDATE schedules SET timing = 'nonsense'")
    assert commands(world.at(day("03:00"))) == ["recur sync && recur requeue 1", "recur sync"]


def test_a_cancelled_series_is_listed_only_by_name(world):
    hourly(world)
    run_hours(world, 1, code=1)
    cancel_series(world.at(day("02:30")).session, "roll")
    restart(world.session, "roll")
    assert listed(world) == []
    assert commands(world, "roll") == [None, None]
    assert gap_text(gaps(world.db, "roll")[0], world.now).endswith(
        "beyond repair, since its series was cancelled"
    )


def test_a_finished_series_can_still_be_repaired(world):
    hourly(world, "max_runs: 1, misfire: skip")
    run_hours(world, 3)
    restart(world.session, "roll")
    assert [run.series for run in paste(world, *commands(world)).runs] == [1, 1]
    assert listed(world) == []
    assert world.schedule("roll").cursor.accounted_through is None


def test_a_command_names_its_pass_of_a_repeated_hour(world):
    world.at("2027-10-31T00:45Z").sync(
        "schedules: {roll: {cron: '*/30 * * * *', timezone: Europe/Rome, misfire: skip, command: 'true'}}"
    )
    world.at("2027-10-31T01:10Z").step()
    assert commands(world) == [
        "recur backfill roll --from 2027-10-31T02:00:00+01:00 --to 2027-10-31T02:00:01+01:00"
    ]
    assert [short(run.slot) for run in paste(world, *commands(world)).runs] == ["2027-10-31T01:00Z"]
