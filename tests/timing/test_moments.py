import pytest

from recur.timing.moments import read_moment
from tests.timing.support import at, local

NOW = at("2027-01-06 10:07")


@pytest.mark.parametrize(
    ("text", "past", "ahead"),
    [
        ("now", "01-06 11:07", "01-06 11:07"),
        ("2027-03-28 02:30", "03-28 03:00", "03-28 03:00"),
        ("2027-01-02T08:00Z", "01-02 09:00", "01-02 09:00"),
        ("2h", "01-06 09:07", "01-06 13:07"),
        ("2 hours ago", "01-06 09:07", "01-06 09:07"),
        ("9am", "01-06 09:00", "01-07 09:00"),
        ("15:00", "01-05 15:00", "01-06 15:00"),
        ("Yesterday", "01-05", "01-05"),
        ("tomorrow at 8:30", "01-07 08:30", "01-07 08:30"),
        ("tuesday 03:00", "01-05 03:00", "01-12 03:00"),
        ("wed 03:00", "01-06 03:00", "01-13 03:00"),
        ("last tuesday 03:00", "01-05 03:00", "01-05 03:00"),
        ("next wed 15:00", "01-13 15:00", "01-13 15:00"),
    ],
)
def test_moments(text, past, ahead):
    moments = [read_moment(text, "Europe/Rome", now=NOW, ahead=side) for side in (False, True)]
    assert [local(moment, "Europe/Rome") for moment in moments] == [f"2027-{past}", f"2027-{ahead}"]
