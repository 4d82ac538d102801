from itertools import islice

import pytest

from recur.errors import Invalid
from recur.timing.blackout import periods, read_blackout
from tests.support.world import instant, short


@pytest.mark.parametrize(
    ("written", "canonical"),
    [
        ("Sunday 1:00 .. 4am", "sun 01:00..04:00"),
        ("weekdays 22:00-06:00", "mon-fri 22:00..06:00"),
        ("mon-sun noon to 24:00", "12:00..00:00"),
        ("noon..midnight", "12:00..00:00"),
        ("fri 18:00..mon 06:00", "fri 18:00..mon 06:00"),
        ("fri 18:00..sat 06:00:30", "fri 18:00..06:00:30"),
        ("sun 04:00..sun 01:00", "sun 04:00..sun 01:00"),
        ("sun, wed, sat 00:00..24:00", "wed,sat-sun"),
        ("weekend", "sat-sun"),
    ],
)
def test_spellings(written, canonical):
    assert read_blackout([written]) == read_blackout([canonical]) == (canonical,)


@pytest.mark.parametrize(
    ("items", "cause"),
    [
        (["00:00..24:00"], "never ends"),
        (["weekdays", "fri 23:00..mon 01:00"], "never ends"),
        (["06:00..18:00", "18:00..06:00"], "never ends"),
        (["sun 01:00..01:00"], "ends when it begins"),
        (["fri,sat 18:00..mon 06:00"], "begins on several"),
        (["sun 01:00"], "not a time of the week"),
        (["2027-03-10 01:00..04:00"], "not a time of the week"),
        (["sun 01:00..25:00"], "not a time of day"),
        (["snu 01:00..04:00"], "not a weekday"),
    ],
)
def test_refusals(items, cause):
    with pytest.raises(Invalid, match=cause):
        read_blackout(items)


@pytest.mark.parametrize(
    ("items", "after", "start", "end"),
    [
        (["sun 01:00..04:00"], "03-10T00:00", "03-14T00:00", "03-14T03:00"),
        (["sun 01:00..04:00"], "03-14T02:59", "03-14T00:00", "03-14T03:00"),
        (["sun 01:00..04:00"], "03-14T03:00", "03-21T00:00", "03-21T03:00"),
        (["22:00..06:00"], "03-15T01:00", "03-14T21:00", "03-15T05:00"),
        (["sat,sun", "mon 00:00..06:00"], "03-15T01:00", "03-12T23:00", "03-15T05:00"),
        # On 28 March the clock goes from 02:00 to 03:00, at 01:00 UTC.
        (["sun 01:00..04:00"], "03-27T00:00", "03-28T00:00", "03-28T02:00"),
        (["sun 01:00..02:30"], "03-27T00:00", "03-28T00:00", "03-28T01:00"),
        (["sun 02:10..02:50"], "03-27T00:00", "04-04T00:10", "04-04T00:50"),
        # On 31 October it goes from 03:00 back to 02:00, at 01:00 UTC.
        (["sun 01:00..04:00"], "10-30T00:00", "10-30T23:00", "10-31T03:00"),
        (["sun 02:10..02:50"], "10-30T00:00", "10-31T00:10", "10-31T01:50"),
        (["sun 01:00..02:00"], "10-30T00:00", "10-30T23:00", "10-31T00:00"),
    ],
)
def test_periods_in_rome(items, after, start, end):
    [period] = islice(periods(read_blackout(items), "Europe/Rome", instant(f"2027-{after}Z")), 1)
    assert tuple(map(short, period)) == (f"2027-{start}Z", f"2027-{end}Z")
