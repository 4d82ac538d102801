"""A state of each format must open, whole, in every later version. The files here are never rewritten."""

import gzip
from pathlib import Path

import pytest

from recur.ops.requeue import requeue
from recur.queries.invariants import violations
from recur.store import attempts, schedules
from recur.store.schema import MIGRATIONS
from tests.support.world import World


@pytest.fixture
def opened(request, tmp_path):
    kept = Path(__file__).with_name(f"format-{request.param}.db.gz")
    (tmp_path / "state.db").write_bytes(gzip.decompress(kept.read_bytes()))
    world = World(str(tmp_path / "state.db"), tmp_path, "2026-03-14T02:00:05Z")
    yield world
    world.close()


def test_each_format_has_a_file():
    assert len(list(Path(__file__).parent.glob("format-*.db.gz"))) == len(MIGRATIONS)


@pytest.mark.parametrize("opened", [1], indirect=True)
def test_format_1_is_whole_and_goes_on(opened):
    assert {one.name: (one.state, opened.cursor(one.name)) for one in schedules.every(opened.db)} == {
        "at-boot": ("active", None),
        "backup": ("active", "2026-03-15T02:00Z"),
        "gone": ("removed", None),
        "payroll": ("active", "2026-04-14T08:00Z"),
        "report": ("active", "2026-03-15T09:00Z"),
        "roll-up": ("paused", "2026-03-13T12:00Z"),
        "tenant-1": ("active", "2026-03-16T00:00Z"),
    }
    assert [run.state for run in opened.runs()] == ["succeeded"] * 6 + ["failed", "pending"]
    assert attempts.output(opened.db, 7, 2).since() == b"disk full\n"
    assert opened.ranges("backup") == [("2026-03-11T02:00Z", "2026-03-12T02:00Z", 2, "coalesced")]
    assert (opened.schedule("report").overrides, opened.schedule("tenant-1").series) == (
        {"at": ["10:00:00"]},
        2,
    )
    assert (len(opened.events()), opened.db.value("SELECT COUNT(*) FROM alerts")) == (37, 1)

    requeue(opened.session, [7])
    assert [(one.ticket.run, one.job.env) for one in opened.work_off()] == [(8, {}), (7, {"LEVEL": "9"})]
    assert [one.ticket.run for one in opened.at("2026-03-15T09:00Z").work_off()] == [9, 10]
    assert violations(opened.db) == []
