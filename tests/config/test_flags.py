import subprocess
import sys

import pytest

from recur.config.flags import read_env, read_flags, read_name, under_calendars
from recur.config.values import read_arg
from recur.errors import Invalid
from recur.model.keys import KeyValues
from recur.model.timing import Calendar
from recur.structs import replace


def test_flags_read_as_the_file_does(read):
    config = read("""
        calendars: {office: {weekdays: [sat, sun]}}
        schedules:
          a: {every: week, at: [9am, 15:00], exclude: [office, 2027-01-04], max_runs: 3, command: x}
    """)
    flags = {"every": "Week", "at": ["15:00", "9:00"], "exclude": "office,2027-01-04", "max_runs": "3"}
    keys = read_flags(flags, config.calendars)
    timing = config.schedules["a"].timing
    assert keys == KeyValues.of(timing) | {
        "exclude": replace(timing.exclude, written=("office", "2027-01-04"))
    }


def test_a_flag_follows_its_named_calendars():
    calendar = read_flags({"exclude": "office,mon"}, {"office": Calendar(weekdays=(6,))})["exclude"]
    assert under_calendars(calendar, {"office": Calendar(weekdays=(5,))}) == replace(
        calendar, weekdays=(0, 5)
    )
    assert under_calendars(calendar, {}) == calendar
    assert under_calendars(None, {}) is None


def test_defaults_are_kept_and_none_unsets():
    flags = {
        "misfire": "Once",
        "grace": "1m",
        "timezone": "utc",
        "max_age": "none",
        "at": ["none"],
        "exclude": "None",
    }
    keys = {"misfire": "once", "grace": 60, "timezone": "UTC", "max_age": None, "at": None, "exclude": None}
    assert read_flags(flags) == keys


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("cron", "none"),
        ("grace", "none"),
        ("grace", ["1s", "2s"]),
        ("exclude", "office"),
        ("at", "\udcff"),
        ("timeout", "1h"),
    ],
)
def test_a_wrong_flag_is_named(key, value):
    with pytest.raises(Invalid) as raised:
        read_flags({key: value})
    assert raised.value.key == key


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[("42", 42), ("-7", -7), ("010", 10), ("0o17", 15), ("0x1f", 31), ("1e3", 1000.0), (".5", 0.5)],
        *[("true", True), ("FALSE", False), ("null", None), ("~", None)],
        *[
            (text, text)
            for text in ("no", "on", "tRue", "1_000", "10:00", "2027-01-02", "[1]", "٣", "nan", "")
        ],
    ],
)
def test_read_arg(text, value):
    assert repr(read_arg(text)) == repr(value)


@pytest.mark.parametrize("name", ["a", "7up", "app:tenant@eu-1.daily_x", "a" * 200])
def test_a_good_name(name):
    assert read_name(name) == name


def test_read_env():
    assert read_env({"_A1": " x "}) == {"_A1": " x "}


@pytest.mark.parametrize(
    ("reader", "value"),
    [
        *[(read_name, name) for name in ("", "42", "-a", "a/b", "a b", "a\nb", "è", "a" * 201)],
        *[(read_arg, text) for text in (".nan", "1e999", "9" * 5000, "\0", "\udcff")],
        *[(read_env, env) for env in ({"A=B": "x"}, {"": "x"}, {"A": "\0"}, {"A": "\udcff"}, {"A": 1})],
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_refused(reader, value):
    with pytest.raises(Invalid):
        reader(value)


def test_the_light_modules_load_no_heavy_library():
    script = """
import sys
from recur.config import flags, sources, targets
flags.read_flags({"every": "day", "exclude": "sat", "misfire": "all"})
targets.check_target("https://example.org/hook")
print(sys.modules.keys() & {"yaml", "apprise"})
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
