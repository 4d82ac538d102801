import msgspec
import pytest

from recur.model.cause import Backlog, ByCommand, Downtime, PausePeriod
from recur.model.codec import cause_from_json, from_json, key_values_from_json, to_json, unknown_key_in
from recur.model.job import CommandTarget, Hook, Job, Misfire, Retry
from recur.model.keys import KeyValues
from recur.model.timing import Calendar


def test_a_job_is_stored_without_its_defaults_and_comes_back_typed():
    job = Job(
        command=("a", "b"),
        retry=Retry(times=2),
        misfire=Misfire.ALL,
        on_start=Hook(call="a:b"),
        notify=("https://example.org", CommandTarget("mail")),
    )
    assert to_json(job) == {
        "command": ["a", "b"],
        "retry": {"times": 2},
        "misfire": "all",
        "on_start": {"call": "a:b"},
        "notify": ["https://example.org", {"command": "mail"}],
    }
    decoded = from_json(Job, to_json(job))
    assert decoded == job and decoded.misfire is Misfire.ALL


def test_overrides_keep_the_keys_that_they_unset():
    overrides = KeyValues({"at": None, "exclude": Calendar(weekdays=(6,))})
    assert key_values_from_json(to_json(overrides)) == overrides


@pytest.mark.parametrize(
    "cause", [Backlog(), Downtime(end=5), ByCommand(action="skip", by="ann", during=PausePeriod(by="bo"))]
)
def test_a_cause_keeps_its_kind(cause):
    assert cause_from_json(to_json(cause)) == cause


@pytest.mark.parametrize(
    ("data", "unknown"),
    [
        ([], None),
        ({"timeout": "1h"}, None),
        ({"no_such_key": 1}, "no_such_key"),
        ({"retry": {"x": 1}}, "x"),
        ({"notify": [{"command": "mail", "y": 1}]}, "y"),
    ],
)
def test_damage_is_told_from_a_newer_key(data, unknown):
    with pytest.raises(msgspec.ValidationError) as raised:
        from_json(Job, data)
    assert unknown_key_in(raised.value) == unknown
