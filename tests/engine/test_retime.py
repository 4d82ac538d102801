"""Edits that move slots onto each other, onto records, and across skips."""

from recur.actions.reschedule import reevaluate, reschedule, skip
from recur.queries.invariants import violations

DAILY = "schedules: {job: {every: day, command: 'true', misfire: all, %s}}"
WEEKLY = "schedules: {job: {every: week, days: wed, command: 'true', %s}}"


def days_run(world):
    assert violations(world.db) == []
    return [slot[5:16] for slot, _ in world.fates()]


def recorded(world):
    assert violations(world.db) == []
    return [(first[5:16], size) for first, _, size, _ in world.ranges("job")]


def test_a_slot_moved_onto_one_that_the_same_command_discards_is_discarded_with_it(world):
    world.at("2027-01-20T00:00Z").sync(DAILY % "at: '10:00'")
    reschedule(world.at("2027-01-21T09:00Z").session, "job", {"exclude": "2027-01-21", "shift": "previous"})
    world.at("2027-01-22T10:00Z").work_off()
    assert (recorded(world), days_run(world)) == ([("01-20T10:00", 1)], ["01-22T10:00"])


def test_a_slot_moved_onto_a_skipped_one_that_has_passed_is_skipped_with_it(world):
    world.at("2027-01-20T00:00Z").sync(DAILY % "at: '10:00'")
    skip(world.session, "job")
    world.at("2027-01-20T12:00Z").sync(DAILY % "at: '10:00', exclude: 2027-01-21, shift: previous")
    world.at("2027-01-22T10:00Z").work_off()
    assert (recorded(world), days_run(world)) == ([("01-20T10:00", 1)], ["01-22T10:00"])


def test_a_skipped_slot_moved_onto_one_that_ran_gets_no_second_record(world):
    world.at("2027-01-20T00:00Z").sync(DAILY % "at: '10:00'")
    world.at("2027-01-20T12:00Z").work_off()
    skip(world.session, "job")
    world.sync(DAILY % "at: '10:00', exclude: 2027-01-21, shift: previous")
    assert (recorded(world), world.cursor("job")) == ([], "2027-01-22T10:00Z")


def test_two_skips_that_land_together_have_one_record(world):
    world.at("2027-01-20T00:00Z").sync(DAILY % "at: '10:00'")
    skip(world.session, "job")
    skip(world.session, "job")
    world.sync(DAILY % "at: '10:00', exclude: 2027-01-21, shift: previous")
    assert (recorded(world), world.cursor("job")) == ([("01-20T10:00", 1)], "2027-01-22T10:00Z")


def test_a_skipped_date_keeps_a_record_when_a_rebase_puts_its_time_behind(world):
    world.at("2027-01-20T00:00Z").sync(DAILY % "at: '10:00'")
    skip(world.at("2027-01-20T09:30Z").session, "job")
    reschedule(world.session, "job", {"at": "09:00"}, rebase=True)
    assert (recorded(world), world.cursor("job")) == ([("01-20T09:00", 1)], "2027-01-21T09:00Z")


def test_a_slot_moved_onto_a_record_that_is_ahead_of_a_wrong_clock_does_not_run(world):
    world.at("2027-01-20T00:00Z").sync(DAILY % "at: '10:00'")
    reschedule(world.at("2027-01-20T12:00Z").session, "job", {"until": "2030-01-01"})
    world.at("2027-01-20T08:00Z").sync(DAILY % "at: '10:00', exclude: 2027-01-21, shift: previous")
    world.at("2027-01-22T10:00Z").work_off()
    assert (recorded(world), days_run(world)) == ([("01-20T10:00", 1)], ["01-22T10:00"])


def test_a_date_that_was_put_off_still_runs_when_its_time_becomes_earlier(world):
    world.at("2027-01-19T00:00Z").sync(WEEKLY % "at: '15:00'")
    world.at("2027-01-20T12:00Z").sync(WEEKLY % "at: '15:00', exclude: 2027-01-20, shift: next")
    world.sync(WEEKLY % "at: '09:00', exclude: 2027-01-20, shift: next")
    world.at("2027-01-21T09:00Z").work_off()
    assert days_run(world) == ["01-21T09:00"]


def test_a_date_that_ran_early_is_not_taken_for_a_wrong_clock(world):
    text = DAILY % "at: '%s', exclude: '2027-01-21..2027-01-22', shift: previous, until: %s"
    world.at("2027-01-20T00:00Z").sync(text % ("10:00", "2030-01-01"))
    world.at("2027-01-20T10:00Z").work_off()
    world.at("2027-01-21T08:00Z").sync(DAILY % "at: '10:00'")
    world.sync(DAILY % "at: '10:00', exclude: 2027-01-23, shift: previous")
    world.sync(DAILY % "at: '15:00', exclude: 2027-01-23, shift: previous")
    assert world.cursor("job") == "2027-01-22T15:00Z"


def test_a_workday_that_ran_before_it_was_moved_stays_accounted_for_through_later_edits(world):
    text = "schedules: {job: {every: month, days: 3rd workday, at: '10:00', command: 'true', %s}}"
    world.at("2027-03-01T00:00Z").sync(text % "exclude: [sat, sun]")
    world.at("2027-03-03T12:00Z").work_off()
    world.sync(text % "exclude: [sat, sun, 2027-03-03]")
    world.at("2027-03-12T12:00Z").sync(text % "exclude: [sat, sun, 2027-03-03], until: 2030-01-01")
    assert days_run(world) == ["03-03T10:00"]


def test_a_workday_that_ran_does_not_run_at_a_new_time_once_a_wrong_clock_is_undone(world):
    text = "schedules: {job: {every: month, days: 3rd workday, at: '%s', command: 'true', exclude: [%s]}}"
    world.at("2027-03-01T00:00Z").sync(text % ("10:00", "sat, sun"))
    world.at("2027-03-03T12:00Z").work_off()
    world.at("2027-03-09T00:00Z").sync(text % ("10:00", "sat, sun, 2027-03-02, 2027-03-03"))
    reevaluate(world.at("2027-03-03T13:00Z").session, "job")
    world.sync(text % ("09:00", "sat, sun, 2027-03-02, 2027-03-03"))
    assert world.cursor("job") == "2027-04-05T09:00Z"


def test_a_skip_that_a_wrong_clock_had_passed_stands_once_that_is_undone(world):
    world.at("2027-01-19T00:00Z").sync(WEEKLY % "at: '10:00'")
    skip(world.session, "job", 2)
    reschedule(world.at("2027-01-22T00:00Z").session, "job", {"until": "2030-01-01"})
    reevaluate(world.at("2027-01-19T01:00Z").session, "job")
    assert (sum(size for _, size in recorded(world)), world.cursor("job")) == (2, "2027-02-03T10:00Z")


def test_windows_leave_out_no_time_once_a_wrong_clock_is_undone(world):
    world.at("2027-01-20T00:00Z").sync(DAILY % "at: '10:00'")
    reschedule(world.at("2027-01-21T12:00Z").session, "job", {"at": "15:00"})
    reevaluate(world.at("2027-01-20T01:00Z").session, "job", force=True)
    world.at("2027-01-21T15:00Z").work_off()
    first, second = world.runs()
    assert second.since == first.slot
