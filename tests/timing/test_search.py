import pytest

from recur.structs import replace
from recur.timing import search
from recur.timing.timeline import timeline
from recur.units import DAY
from tests.timing.support import at, timing_of

NOW = at("2027-01-06 10:07")


class Questioned:
    def __init__(self, line):
        self.line, self.questions, self.tally = line, 0, line.tally

    def after(self, instant):
        self.questions += 1
        return self.line.after(instant)


@pytest.mark.parametrize("keys", [{"cron": "* * * * *"}, {"every": "1m"}, {"rrule": "FREQ=MINUTELY"}])
@pytest.mark.parametrize("calendar", [{}, {"exclude": "sun"}, {"exclude": "sun", "shift": "next"}])
def test_an_outage_is_counted_by_the_day(keys, calendar):
    line = Questioned(timeline(timing_of(timezone="Europe/Rome", **keys, **calendar)))
    assert search.count(line, NOW, NOW + 365 * DAY) == 10_000
    assert search.latest(line, NOW, NOW + 365 * DAY + 59) == NOW + 365 * DAY
    assert line.questions < 50


def test_search_needs_only_after():
    class Tens:
        def after(self, instant):
            return max(0, int(instant // 10 + 1) * 10)

    assert search.count(Tens(), 10, 50) == 5
    assert search.newest(Tens(), 10, 55, 2) == 40
    assert search.previous(Tens(), 0) is None


def test_providers_are_counted():
    timing = replace(timing_of(provider="a:b"), provided=tuple(range(NOW, NOW + 500_000, 10)))
    assert search.count(timeline(timing), NOW + 1, NOW + 100) == 10
