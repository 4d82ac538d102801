import pytest

from recur.config.starter import host_zone


@pytest.mark.parametrize("variable", ["Asia/Tokyo", ":Asia/Tokyo", ":/usr/share/zoneinfo/Asia/Tokyo"])
def test_host_zone(monkeypatch, variable):
    monkeypatch.setenv("TZ", variable)
    assert host_zone() == "Asia/Tokyo"


def test_host_zone_passes_over_what_is_no_name(monkeypatch):
    monkeypatch.delenv("TZ", raising=False)
    expected = host_zone()
    monkeypatch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
    assert host_zone() == expected
