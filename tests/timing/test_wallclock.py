import pytest

from recur.timing import wallclock


@pytest.mark.parametrize(("system", "from_system"), [("1999a", False), ("", False), ("2999a", True)])
def test_the_newer_zone_data_is_used(monkeypatch, system, from_system):
    monkeypatch.setattr(wallclock, "_system_version", lambda: system)
    monkeypatch.setattr(wallclock, "_names", wallclock._names.__wrapped__)
    assert (wallclock.zone.__wrapped__("Europe/Rome") is wallclock.ZoneInfo("Europe/Rome")) == from_system
    assert (wallclock.zone_data_version() == system) == from_system
