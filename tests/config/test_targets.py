import sys

import pytest

from recur.config.targets import check_ping, check_target, fill, mask
from recur.errors import ErrorCode, Invalid
from recur.model.job import CommandTarget


@pytest.mark.parametrize(
    ("url", "as_target", "as_ping"),
    [
        ("https://example.org/hook?key=${KEY}", True, True),
        ("HTTP://[::1]:${PORT}/", True, True),
        ("${URL}", True, True),
        ("${SCHEME}://example.org", True, True),
        ("json://example.org/hook", True, False),
        ("tgram://${TOKEN}/${CHAT}", True, False),
        ("tgram://nonsense", False, False),
        ("nosuch://${TOKEN}", False, False),
        ("https://", False, False),
        ("https://example.org:port/", False, False),
        ("https://example.org/a b", False, False),
        ("https://example.org/\r\nHost: x", False, False),
        ("https://example.org/${KEY", False, False),
        ("$URL", False, False),
    ],
)
def test_checks(url, as_target, as_ping):
    def passes(check):
        try:
            check(url)
        except Invalid:
            return False
        return True

    assert (passes(check_target), passes(check_ping)) == (as_target, as_ping)


def test_only_other_schemes_need_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    check_target("https://example.org")
    with pytest.raises(Invalid, match="`notify` extra") as raised:
        check_target("ntfy://needs-the-extra")
    assert raised.value.code is ErrorCode.MISSING_EXTRA


def test_fill():
    assert fill("https://${HOST}/$x/${KEY}", {"HOST": "h", "KEY": "${HOST}\\1"}) == "https://h/$x/${HOST}\\1"
    with pytest.raises(Invalid, match="KEY is not set") as raised:
        fill("${KEY}", {})
    assert raised.value.code is ErrorCode.UNSET_VARIABLE


@pytest.mark.parametrize(
    ("target", "shown"),
    [
        ("https://example.org:8443/s3cret?s3cret", "https://example.org/***"),
        ("https://s3cret.hooks.example.org", "https://***.example.org/***"),
        ("http://192.0.2.1/s3cret", "http://192.0.2.1/***"),
        ("https://s3cret:1/x@example.org", "https://***"),
        ("tgram://s3cret/chat", "tgram://***"),
        ("s3cret", "***"),
        ("${URL}", "${URL}"),
        (CommandTarget("/usr/bin/curl -u s3cret"), "command curl"),
        (CommandTarget(("mail", "s3cret")), "command mail"),
        (CommandTarget("KEY=s3cret send"), "command ***"),
    ],
)
def test_mask(target, shown):
    assert mask(target) == shown
