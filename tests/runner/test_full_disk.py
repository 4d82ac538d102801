"""Pruning frees space, even once the disk is full."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from recur.engine import retention
from recur.queries import invariants
from recur.store import reserve
from tests.runner.site import Site
from tests.support.waiting import eventually
from tests.support.world import World

FILE = "keep: %s\nschedules: {job: {every: 1m, misfire: skip, command: 'true'}}"
RUNS, OUTPUT_BYTES = 150, 40_000


@pytest.fixture(params=["can shrink", "made by 0.1.0"])
def site(request, small_disk, tmp_path):
    """Half of its disk is history from long ago, which its last runner was told to keep."""
    world = World(path := str(small_disk / "state.db"), tmp_path, "2020-01-01T00:00:30Z")
    if request.param == "made by 0.1.0":
        world.db.close()
        with closing(sqlite3.connect(path)) as older:
            older.executescript("PRAGMA auto_vacuum = NONE; VACUUM")
    world.sync(FILE % "9999d")
    for _ in range(RUNS):
        world.later("1m").work_off(output=os.urandom(OUTPUT_BYTES))
    world.stop_runner()
    world.close()
    with Site(tmp_path, path) as site:
        site.can_shrink = request.param == "can shrink"
        yield site


def fill(disk):
    """A live runner may free its reserve at once, so the free space proves nothing."""
    with pytest.raises(OSError, match="No space"), open(disk / "filler", "ab") as filler:
        filler.write(bytes(13_000_000))


def assert_pruned(site):
    eventually(lambda: len(site.runs("job")) <= retention.RUNS_SPARED + 1, what="pruning")
    site("trigger", "job", "--wait")
    assert invariants.violations(site.db) == []
    assert reserve.size(site.db.folder) > 0
    if site.can_shrink:
        assert os.path.getsize(site.location) < RUNS * OUTPUT_BYTES / 3


def test_a_nearly_full_disk(site, small_disk):
    site.define(FILE % "1h")
    site.db.close()
    (small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free - 1_500_000))
    site.runner()
    assert_pruned(site)


@pytest.mark.parametrize("flags", [[], ["--once"]])
def test_a_runner_that_starts_on_a_full_disk(site, small_disk, flags):
    site.define(FILE % "1h")
    site.db.keep_reserve()
    site.db.close()
    fill(small_disk)
    assert "free some space" in site("status", status=1).stderr
    site.start_runner(*flags)
    assert_pruned(site)


def test_a_disk_that_fills_under_a_runner(site, small_disk):
    site.define(FILE.replace("1m", "1s") % "9999d")
    runner = site.runner()
    eventually(lambda: reserve.size(site.db.folder), what="the reserve")
    site.define(FILE.replace("1m", "1s") % "30d")  # the next pass is hours away
    site.db.reclaim_space()
    site.db.close()
    fill(small_disk)
    site.says(runner, "the state is working again")
    eventually(lambda: site.runs("job")[0].id > RUNS - retention.RUNS_SPARED, what="pruning")
    site.succeeds("job")
