import pytest

from recur.model.job import Job, Misfire
from recur.model.keys import NO_KEYS, KeyValues
from recur.model.timing import Calendar, Timing
from recur.rules.merge import Edit, classify, surviving, with_changes
from recur.structs import replace

DAILY = Timing(every="day", at=("09:00:00",))


@pytest.mark.parametrize(
    ("change", "edit"),
    [
        ({}, Edit.NONE),
        ({"first_run": "now"}, Edit.NONE),
        ({"first_slot": 1}, Edit.GRID),
        ({"at": ()}, Edit.GRID),
        ({"timezone": "Asia/Tokyo", "jitter": 1}, Edit.GRID),
        ({"exclude": Calendar(weekdays=(6,))}, Edit.BOUNDS),
        ({"max_runs": 1}, Edit.BOUNDS),
    ],
)
def test_what_an_edit_moves(change, edit):
    assert classify(DAILY, replace(DAILY, **change)) is edit


@pytest.mark.parametrize(
    ("changes", "overrides"),
    [
        ({"at": ("09:00:00",), "timezone": "UTC", "until": None, "misfire": Misfire.SKIP}, {}),
        ({"at": None}, {"at": None}),
        ({"misfire": Misfire.ONCE}, {"misfire": Misfire.ONCE}),
        ({"cron": "0 7 * * *"}, {"cron": "0 7 * * *", "every": None, "at": None}),
    ],
)
def test_only_what_differs_from_the_file_is_an_override(changes, overrides):
    assert with_changes(DAILY, Job(misfire=Misfire.SKIP), NO_KEYS, KeyValues(changes)) == overrides


@pytest.mark.parametrize(
    ("edited", "new", "left"),
    [
        (["timeout"], DAILY, {"at", "grace"}),
        (["at"], replace(DAILY, at=()), {"grace"}),
        (["every"], replace(DAILY, every="1h"), {"grace"}),
        (["cron", "every"], Timing(cron="0 7 * * *"), {"grace"}),
    ],
)
def test_which_overrides_outlast_an_edit_of_the_file(edited, new, left):
    assert surviving(KeyValues({"at": ("10:00:00",), "grace": 5}), edited, DAILY, new).keys() == left
