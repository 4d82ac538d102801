import os
import shutil
import time

import pytest

from recur.actions.schedules import add
from recur.actions.sync import OlderCopy, sync_for_runner
from recur.errors import Refused
from recur.store import jobs, schedules

PROJECT = "jobs: {cleanup: {command: ./clean}, mail: {command: ./mail}}"
MAIN = "include: conf.d/*.yaml\nschedules: {main: {every: day, command: 'true'}}"


def move_to(world, folder):
    folder.mkdir()
    world.file = str(folder / "schedules.yaml")


@pytest.mark.parametrize(
    ("other", "effect"),
    [
        ("jobs: {cleanup: {command: ./wipe}}", r"remove 1 job \(mail\) and replace 1 job \(cleanup\)"),
        ("schedules: {a: {every: day, command: x}}", r"remove 2 jobs \(cleanup, mail\)"),
        (PROJECT, "replace 2 jobs"),
    ],
)
def test_another_project_needs_force_though_there_are_only_jobs(world, tmp_path, other, effect):
    world.sync(PROJECT)
    add(world.session, "tenant", "cleanup", {"every": "day"})
    before = jobs.every(world.db)
    move_to(world, tmp_path / "other")
    with pytest.raises(Refused, match=effect):
        world.sync(other)
    assert jobs.every(world.db) == before
    world.sync(force=True)
    assert jobs.every(world.db) != before


def test_a_project_may_move(world, tmp_path):
    world.sync(PROJECT)
    os.remove(world.file)
    move_to(world, tmp_path / "moved")
    with pytest.raises(Refused, match="replace 1 job"):
        world.sync(PROJECT.replace("./clean", "./wipe"))
    world.sync(PROJECT)
    assert jobs.every(world.db)["cleanup"].cwd == str(tmp_path / "moved")


def include(folder, name, age_seconds=0):
    """As it would be if the file had been put there so long ago."""
    (folder / "conf.d").mkdir(exist_ok=True)
    (path := folder / "conf.d" / f"{name}.yaml").write_text(
        f"schedules: {{{name}: {{every: day, command: x}}}}"
    )
    for each in (path, path.parent):
        os.utime(each, (0, time.time() - age_seconds))
    return path


@pytest.mark.parametrize("project", ["app", "app[1]"])
def test_a_missing_folder_removes_nothing(world, tmp_path, project):
    move_to(world, folder := tmp_path / project)
    world.write(MAIN)
    os.utime(world.file, (0, time.time() - 300))
    world.sync()
    assert "there is no folder" in world.warnings[0]
    include(folder, "extra", age_seconds=100)
    world.sync()
    shutil.rmtree(folder / "conf.d")
    world.later("2d")
    with pytest.raises(Refused, match=r"conf\.d is missing"):
        world.sync()
    assert sync_for_runner(world.session, world.file).plan is None
    assert (world.schedule("extra").state, world.ranges("extra")) == ("active", [])
    (folder / "conf.d").mkdir()
    assert sync_for_runner(world.session, world.file).refusal is None
    assert world.schedule("extra").state == "removed"


def test_a_missing_folder_needs_force_only_once(world):
    world.sync(f"{MAIN}\n{PROJECT}")
    add(world.session, "tenant", "cleanup", {"every": "day"})
    with pytest.raises(Refused, match=r"remove 1 job \(mail\)"):
        world.sync(MAIN)
    world.sync(force=True)
    assert world.sync()["main"].action == "kept"


@pytest.mark.parametrize("was_synced_without", [False, True])
def test_a_runner_follows_the_deletion_of_the_newest_included_file(world, tmp_path, was_synced_without):
    world.write(MAIN)
    os.utime(world.file, (0, time.time() - 300))
    include(tmp_path, "first", age_seconds=200)
    if was_synced_without:
        world.sync()
    newest = include(tmp_path, "newest", age_seconds=100)
    world.sync()
    newest.unlink()
    if world.db.shared:  # a host that never had the file has not deleted it
        os.utime(newest.parent, (0, time.time() - 200))
        assert sync_for_runner(world.session, world.file).warnings == [OlderCopy(world.file)]
        os.utime(newest.parent)
    sync_for_runner(world.session, world.file)
    assert schedules.names(world.db, removed=False) == ["first", "main"]
    assert jobs.names(world.db) == ["first", "main"]
    if world.db.shared:  # nor does one that still has it bring it back
        include(tmp_path, "newest", age_seconds=100)
        assert sync_for_runner(world.session, world.file).warnings == [OlderCopy(world.file)]
