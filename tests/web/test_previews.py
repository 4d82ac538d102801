"""Reschedule and backfill apply only what their preview showed."""

import pytest

from recur.actions.pause import pause
from recur.actions.runs import trigger
from recur.queries.selector import Selector
from recur.web.previews import changed_flags

RESCHEDULE, BACKFILL = "/schedules/backup/reschedule", "/schedules/rollup/backfill"


@pytest.fixture
def dashboard(world, serve):
    world.sync("""
        schedules:
          backup: {every: day, at: '02:00', timezone: Europe/Rome, command: 'true'}
          rollup: {every: hour, misfire: skip, command: 'true'}
    """)
    return serve(world)


def test_reschedule_applies_only_what_was_previewed(dashboard, world):
    assert dashboard.page(RESCHEDULE).field("at") == "02:00"
    preview = dashboard.press(RESCHEDULE, version=1, at="03:00", apply="")
    assert "Next run: 2027-03-10 03:00 CET" in preview.text
    edited = dashboard.press(
        RESCHEDULE, version=1, at="04:00", apply="", previewed=preview.field("previewed")
    )
    assert "Next run: 2027-03-10 04:00 CET" in edited.text
    assert world.schedule("backup").version == 1

    form = {"version": 1, "at": "04:00", "apply": "", "previewed": edited.field("previewed")}
    assert "at 04:00 instead of 02:00" in dashboard.press(RESCHEDULE, **form).text
    assert world.schedule("backup").overrides == {"at": ("04:00:00",)}
    assert "someone else has changed it" in dashboard.press(RESCHEDULE, **form | {"at": "05:00"}).text

    previewed = dashboard.press(RESCHEDULE, version=2, reset="on").field("previewed")
    dashboard.press(RESCHEDULE, version=2, reset="on", apply="", previewed=previewed)
    assert world.schedule("backup").overrides == {}


def test_a_bad_timing_keeps_what_was_typed(small_world, serve):
    answer = serve(small_world).press(RESCHEDULE, version=1, timezone="Europe/Rom", at="03:00")
    assert (answer.status, answer.field("timezone"), answer.field("at")) == (422, "Europe/Rom", "03:00")
    assert "did you mean Europe/Rome?" in answer.text and 'aria-invalid="true"' in answer.body


@pytest.mark.parametrize(
    ("form", "flags"),
    [
        ({}, {}),
        ({"at": " 02:00 "}, {}),
        ({"at": ""}, {"at": "none"}),
        ({"rule": "2 days"}, {"every": "2 days"}),
        ({"kind": "cron", "rule": "0 3 * * *"}, {"cron": "0 3 * * *"}),
    ],
)
def test_only_changed_fields_become_flags(form, flags):
    blank = dict.fromkeys(("days", "months", "timezone", "start", "until"), "")
    assert changed_flags(blank | {"kind": "every", "rule": "day", "at": "02:00"}, form) == flags


@pytest.mark.parametrize(
    ("is_paused", "fresh"), [(False, "Next run: 2027-03-10 01:30"), (True, "1 owed slot discarded")]
)
def test_a_slot_between_preview_and_apply_brings_a_fresh_preview(dashboard, world, is_paused, fresh):
    if is_paused:
        pause(world.session, Selector(("rollup",)))
    preview = dashboard.page("/schedules/rollup/reschedule").submit("Preview", at=":30")
    world.later("1h").work_off()
    again = preview.submit("Apply")
    assert "Not applied" in again.text and fresh in again.text and fresh not in preview.text
    assert world.schedule("rollup").overrides == {} and not world.events("schedule.rescheduled")

    world.later("5s")
    for _ in range(2):
        assert "rollup is rescheduled" in again.submit("Apply").text
    assert len(world.events("schedule.rescheduled")) == 1


def test_after_a_conflict_the_typed_form_can_be_previewed_again(dashboard, world):
    form = dashboard.page(RESCHEDULE)
    trigger(world.session, "backup")
    refused = form.submit("Preview", at="05:00")
    assert "someone else has changed it" in refused.text
    assert "Next run: 2027-03-10 05:00 CET" in refused.submit("Preview").text


@pytest.mark.parametrize(
    ("path", "typed", "field", "words"),
    [
        (RESCHEDULE, {"timezone": ""}, "timezone", "Time zone: it can't be left empty"),
        (RESCHEDULE, {"rule": " "}, "rule", "Cadence or rule: it can't be left empty"),
        (RESCHEDULE, {"rule": "fortnightish"}, "rule", "Cadence or rule: "),
        (RESCHEDULE, {"kind": "cron", "rule": "61 * * * *"}, "rule", "Cadence or rule: "),
        (RESCHEDULE, {"kind": "cron", "rule": "0 3 * * *", "at": "04:00"}, "at", "At: "),
        (RESCHEDULE, {"at": "25:00"}, "at", "At: '25:00' is not a time of day"),
        (RESCHEDULE, {"start": "2028-01-01", "until": "2027-06-01"}, "until", "Until: "),
        (BACKFILL, {"from": "soonish", "to": "now"}, "from", "From: 'soonish' is not a time"),
        (BACKFILL, {"from": "2h"}, "to", "To: no time was given"),
        (BACKFILL, {"from": "2h", "to": "tomorrow"}, "to", "only past slots"),
        (BACKFILL, {"from": "1h", "to": "2h"}, "to", "is not before"),
    ],
)
def test_an_error_names_and_marks_its_field(small_world, serve, path, typed, field, words):
    answer = serve(small_world).page(path.replace("rollup", "backup")).submit("Preview", **typed)
    assert (answer.status, answer.invalid_fields) == (422, [field])
    assert words in answer.text and "--" not in answer.text
    assert all(answer.field(name) == value for name, value in typed.items() if name != "kind")


def test_a_gap_is_backfilled_from_its_button_after_a_preview(dashboard, world):
    world.at("2027-03-10T03:30Z").work_off()
    preview = dashboard.page("/schedules/rollup").submit("Backfill…")
    assert "rollup would run 3 slots" in preview.text and world.runs("rollup") == []
    assert "rollup will run 3 slots" in preview.submit("Apply").text
    world.work_off()
    assert "No gaps." in dashboard.page("/schedules/rollup").text


def test_a_backfill_that_would_now_run_more_slots_is_not_applied(dashboard, world):
    world.at("2027-03-10T03:30Z").work_off()
    preview = dashboard.page(BACKFILL).submit("Preview", **{"from": "00:30", "to": "now"})
    world.later("1h").work_off()
    again = preview.submit("Apply")
    assert "Not applied" in again.text and "would run 4 slots" in again.text and world.runs("rollup") == []


def test_a_backfill_of_several_batches_is_applied_only_as_previewed(dashboard, world, monkeypatch):
    for module in ("session", "actions.backfill"):
        monkeypatch.setattr(f"recur.{module}.BATCH", 2)
    world.at("2027-03-10T03:30Z").work_off()
    preview = dashboard.page(BACKFILL).submit("Preview", **{"from": "00:30", "to": "now"})
    world.later("1h").work_off()
    again = preview.submit("Apply")
    assert "Not applied" in again.text and world.runs("rollup") == []
    assert "rollup will run 4 slots" in again.submit("Apply").text


def test_an_override_is_dropped_from_its_button_after_a_preview(dashboard, world):
    page = dashboard.page(RESCHEDULE).submit("Preview", at="05:00").submit("Apply")
    preview = page.submit("Drop the override…")
    assert "Next run: 2027-03-10 02:00 CET" in preview.text and world.schedule("backup").overrides
    preview.submit("Apply")
    assert world.schedule("backup").overrides == {}
