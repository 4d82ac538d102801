import os

import pytest

from recur.config.permissions import open_files, refused_files

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")

FILE = "include: [conf.d/*.yaml]\nschedules: {a: {every: day, command: 'true'}}"


@as_root
@pytest.mark.parametrize(
    ("mode", "owner", "group", "who"),
    [
        (0o644, 0, 0, None),
        (0o664, 0, 0, None),  # COPY from a checkout
        (0o664, 1000, 1000, None),  # a bind mount of one
        (0o664, 0, 1000, "group 1000"),
        (0o664, 1000, 100, "group 100"),
        (0o646, 0, 0, "any user"),
    ],
)
def test_who_may_write_it(tmp_path, mode, owner, group, who):
    (file := tmp_path / "real.yaml").touch()
    os.chown(file, owner, group)
    file.chmod(mode)
    (link := tmp_path / "schedules.yaml").symlink_to(file)
    named = [problem.cause.partition(" can write")[0] for problem in refused_files(str(link), ())]
    assert named == ([who] if who else [])


def test_other_users_are_only_warned(tmp_path, monkeypatch):
    (file := tmp_path / "schedules.yaml").touch()
    file.chmod(0o777)
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    assert not refused_files(str(file), ())
    assert [problem.fix for problem in open_files(str(file), ())] == [f"chmod go-w {file}"]


@as_root
@pytest.mark.parametrize("name", ["schedules.yaml", "conf.d/more.yaml"])
def test_root_refuses_it_until_the_fix_is_made(recur, name):
    (recur.folder / "conf.d").mkdir()
    (recur.folder / "conf.d/more.yaml").write_text("schedules: {b: {every: day, command: 'true'}}")
    recur.sync(FILE)
    (file := recur.folder / name).chmod(0o666)
    fix = f"chmod go-w {file}"
    assert fix in recur("sync", "--force", status=2).stderr
    assert fix in recur("doctor", status=1).stdout
    assert fix in recur("validate").stderr
    assert "NOT synced" in recur("run", "--once", status=2).stdout
    file.chmod(0o644)
    recur("run", "--once")
    recur("doctor")


@as_root
def test_doctor_says_why_the_first_sync_made_no_state(recur):
    recur("init", umask=0)
    assert "can write" not in recur("validate").stderr
    recur.file.chmod(0o666)
    recur("sync", status=2)
    assert "any user can write" in recur("doctor", status=1).stdout
