"""Asking a provider for slots."""

import pytest

from recur.errors import ProviderFailed
from recur.model.job import Job
from recur.model.provider import ProviderRequest
from recur.model.timing import Timing
from recur.process.providers import MOST_SLOTS, ask
from tests.process.harness import OTHER_PYTHONS, is_alive, wait_for

HOURLY = "def f(t): return t + timedelta(hours=1)"


@pytest.fixture
def provide(tmp_path, mark):
    def run(source, after=0, through=0, at_least=1, zone="UTC", limit=10, **keys):
        (tmp_path / "times.py").write_text(f"import os, time\nfrom datetime import *\n{source}")
        job = Job(command="true", cwd=str(tmp_path), **keys)
        timing = Timing(provider="times:f", timezone=zone)
        request = ProviderRequest(job=job, timing=timing, after=after, through=through, at_least=at_least)
        return list(ask(request, limit=limit).slots)

    return run


@pytest.mark.parametrize(
    ("source", "keys", "slots"),
    [
        (HOURLY, {}, [3600]),
        (HOURLY, {"through": 7200}, [3600, 7200, 10800]),
        (HOURLY, {"at_least": 2}, [3600, 7200]),
        (f"async {HOURLY}", {"at_least": 2}, [3600, 7200]),
        ("def f(t): return None", {}, []),
        ("def f(t): return None if t.hour else t.replace(hour=1)", {"at_least": 5}, [3600]),
        ("def f(t): return t + timedelta(seconds=0.25)", {"after": 0.5, "at_least": 2}, [1, 2]),
        ("def f(t): return t.replace(hour=10)", {"zone": "Asia/Tokyo"}, [3600]),
        ("def f(t): return t.replace(second=int(os.environ['A']))", {"env": {"A": "9"}}, [9]),
        (f"print('slots 1' * 999999); os.system('echo fault')\n{HOURLY}", {}, [3600]),
        (
            f"import threading; threading.Timer(999, print).start(); os.system('sleep 999 &')\n{HOURLY}",
            {},
            [3600],
        ),
        # 01:30 for the first time, then 01:10 for the second
        (
            "def f(t): return t.replace(minute=10, fold=1)",
            {"zone": "America/New_York", "after": 1793511000},
            [1793513400],
        ),
    ],
)
def test_answers(provide, source, keys, slots):
    assert provide(source, **keys) == slots


@pytest.mark.parametrize("python", OTHER_PYTHONS.values(), ids=OTHER_PYTHONS)
def test_other_interpreters(provide, python):
    assert provide("def f(t): return t.replace(hour=10)", zone="Asia/Tokyo", python=str(python)) == [3600]


def test_answers_are_limited_in_number(provide):
    assert provide(HOURLY, after=2e9, through=9e9) == [2e9 + 3600 * (n + 1) for n in range(MOST_SLOTS)]


@pytest.mark.parametrize(
    ("source", "keys", "cause"),
    [
        ("def f(t): raise ValueError('two\\nlines')", {}, "raised ValueError: two lines"),
        ("def f(t): raise SystemExit", {}, "raised SystemExit"),
        ("", {}, "has no attribute 'f'"),
        ("def f(t): return t", {}, "which is not later than 1970-01-01T00:00:00+00:00"),
        ("def f(t): return datetime(2030, 1, 1)", {}, "returned 2030-01-01T00:00:00, which has no time zone"),
        (
            "def f(t): return date(2030, 1, 1)",
            {},
            "returned datetime.date(2030, 1, 1), which is not a datetime",
        ),
        ("def f(t): return datetime.max.replace(tzinfo=UTC)", {}, "None ends a series"),
        ("def f(t): os.kill(os.getpid(), 9)", {}, "was killed by SIGKILL"),
        ("def f(t):\n while True: pass", {"limit": 0.2}, "took longer than the limit of 0.2 s"),
        (HOURLY, {"python": "/no/python"}, "the interpreter /no/python does not exist"),
    ],
)
def test_failures(provide, source, keys, cause):
    with pytest.raises(ProviderFailed) as failure:
        provide(source, **keys)
    assert failure.value.cause.startswith("the provider times:f ") and failure.value.cause.endswith(cause)


def test_a_provider_that_hangs_does_not_outlive_its_asker_for_long(other, tmp_path):
    asking = "from recur.process.providers import ask; ask(request, limit=1)"
    (tmp_path / "times.py").write_text(
        "import os, time\n"
        "def f(t): open('pid', 'w').write(str(os.getpid())); os.kill(os.getppid(), 9); time.sleep(999)"
    )
    job, timing = Job(command="true", cwd=str(tmp_path)), Timing(provider="times:f")
    other.do(asking, request=ProviderRequest(job=job, timing=timing, after=0, through=0, at_least=1))
    wait_for(lambda: not is_alive(int((tmp_path / "pid").read_text())))


def test_a_secret_is_masked_in_a_fault_and_not_in_the_slots(provide):
    assert provide(HOURLY, env={"PW": "3600"}) == [3600]
    for source in ("def f(t): raise OSError(os.environ['PW'])", "os.write(2, b'hunter2'); os._exit(1)"):
        with pytest.raises(ProviderFailed, match=r": \$\{PW\}$"):
            provide(source, env={"PW": "hunter2"})
