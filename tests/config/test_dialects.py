import re

import pytest

from recur.config.keys import read_key
from recur.errors import Invalid


def offers(key, text):
    with pytest.raises(Invalid) as refusal:
        read_key(key, text)
    return refusal.value.cause, re.findall(r'`(\w+): "?([^`"]+)"?`', refusal.value.fix)


def years(first, last):
    return [("start", f"{first}-01-01"), ("until", f"{last}-12-31")]


@pytest.mark.parametrize(
    ("text", "dialect", "offered"),
    [
        ("0 12 * * ? *", "AWS", [("cron", "0 12 * * *"), ("cron", "12 * * * *")]),
        ("0 18 ? * 2-6 *", "AWS", [("cron", "0 18 * * MON-FRI"), ("cron", "18 * * 2-6 *")]),
        ("0/15 * * * ? *", "AWS", [("cron", "*/15 * * * *"), ("cron", "*/15 * * * * *")]),
        ("0/5 8-17 ? * 2#1 *", "AWS", [("cron", "*/5 8-17 * * MON#1")]),
        ("cron(0 18 ? * MON-FRI *)", "AWS", [("cron", "0 18 * * MON-FRI")]),
        ("0 5 * * 1 2030", "year", [("cron", "0 5 * * MON"), *years(2030, 2030)]),
        ("rate(5 minutes)", "AWS", [("every", "5m")]),
        ("0 0 1 ? * 2-6", "Quartz", [("cron", "0 1 * * MON-FRI"), ("cron", "0 1 * * TUE-SAT")]),
        ("0 15 10 ? * 6L", "Quartz", [("cron", "15 10 * * FRIL"), ("cron", "15 10 * * SATL")]),
        ("0 15 10 ? * 6#3", "Quartz", [("cron", "15 10 * * FRI#3"), ("cron", "15 10 * * SAT#3")]),
        ("0 0 12 ? * 2/2", "Quartz", [("cron", "0 12 * * MON-SAT/2"), ("cron", "0 12 * * TUE/2")]),
        ("0 0 12 ? * L", "Quartz", [("cron", "0 12 * * SAT")]),
        ("0 0 12 1/1 * ? *", "Quartz", [("cron", "0 12 * * *")]),
        ("0 0 9 * * 1-5 *", "year", [("cron", "0 9 * * MON-FRI")]),
        ("0 15 10 ? * 2 2030-2032", "Quartz", [("cron", "15 10 * * MON"), *years(2030, 2032)]),
        ("Mon *-*-1..7 03:44", "systemd", [("every", "month"), ("days", "first mon"), ("at", "03:44")]),
        ("@every 1h30m", "Go", [("every", "1h30m")]),
        ("H H * * *", "Jenkins", [("cron", "0 0 * * *"), ("jitter", "1d")]),
        ("H/15 * * * *", "Jenkins", [("cron", "*/15 * * * *"), ("jitter", "15m")]),
        ("H H(2-7) 1,15 * *", "Jenkins", [("cron", "0 2 1,15 * *"), ("jitter", "6h")]),
        ("0~29 * * * *", "cronie", [("cron", "0 * * * *"), ("jitter", "30m")]),
        ("CRON_TZ=Europe/Rome 0 3 * * *", "zone", [("cron", "0 3 * * *"), ("timezone", "Europe/Rome")]),
    ],
)
def test_another_dialect_is_refused_with_keys_that_can_be_pasted(text, dialect, offered):
    cause, keys = offers("cron", text)
    assert dialect in cause
    assert keys == offered
    assert all(read_key(key, value) for key, value in keys)


def test_every_knows_the_dialects_too():
    assert offers("every", "rate(2 hours)")[1] == [("every", "2h")]


@pytest.mark.parametrize(
    ("text", "canonical"),
    [
        ("0 0 12 * * ?", "0 12 * * *"),
        ("0 15 10 ? * MON-FRI", "15 10 * * 1-5"),
        ("0 0 12 ? * */2", "0 12 * * */2"),
        ("0 0 12 ? * 0-4", "0 12 * * 0-4"),  # Quartz has no weekday 0
        ("0 9 ? * 1-5", "0 9 * * 1-5"),
    ],
)
def test_what_means_the_same_everywhere_is_read(text, canonical):
    assert read_key("cron", text) == canonical


@pytest.mark.parametrize(
    "text", ["0 0 3 * * * /bin/true", "cron()", "rate(often)", "@every", "H 99 * * *", "TZ=Mars 0 3 * * *"]
)
def test_nothing_is_offered_for_what_no_dialect_has(text):
    with pytest.raises(Invalid) as refusal:
        read_key("cron", text)
    assert "`cron:" not in refusal.value.fix and "`every:" not in refusal.value.fix


@pytest.mark.parametrize(("every", "spelling"), [("weekly", "`days: mon`"), ("Monthly", "`days: 1`")])
def test_a_cadence_that_systemd_puts_on_a_fixed_day_is_warned_of(read, entry, every, spelling):
    (warning,) = read(entry(f"every: {every}")).warnings
    assert (warning.line, spelling in warning.fix) == (3, True)


@pytest.mark.parametrize(
    "lines", ["every: week", "every: weekly\ndays: fri", "every: monthly\nstart: 2030-01-05"]
)
def test_a_day_that_was_chosen_is_not(read, entry, lines):
    assert not read(entry(lines)).warnings
