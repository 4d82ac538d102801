import os
import shutil
import subprocess

import pytest

from recur.render.unit import unit_lines
from tests.support.command import PROGRAM


def verify(path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd is not installed")
    done = subprocess.run(["systemd-analyze", "verify", "--man=no", path], capture_output=True, text=True)
    assert done.returncode == 0 and path.name not in done.stderr, done.stderr


def test_systemd_accepts_the_unit_with_odd_paths(recur):
    odd = recur.folder / 'my 100% $HOME "jobs".yaml'
    odd.touch()
    unit = recur(
        "unit", "--file", odd, "--queue", "heavy", env={"PATH": "/opt/my tools/50%:.:/usr/bin"}
    ).stdout
    lines = unit.splitlines()
    quoted = rf'"{recur.folder}/my 100%% $$HOME \"jobs\".yaml"'
    assert (
        f"ExecStart={PROGRAM} run --db {recur.location} --file {quoted} --on-stop leave --queue heavy"
        in lines
    )
    assert 'Environment="PATH=/opt/my tools/50%%:/usr/bin"' in lines
    assert {"Type=notify", "KillMode=process", "OOMPolicy=continue", "Restart=always"} <= set(lines)
    assert ("User=" in unit) == (os.geteuid() != 0)
    assert not os.path.exists(recur.location)
    (recur.folder / "recur.service").write_text(unit)
    verify(recur.folder / "recur.service")


@pytest.mark.parametrize("program", ["/o'dd/$recur", "/new\nline/recur"])
def test_systemd_accepts_an_odd_program(tmp_path, program):
    lines = list(unit_lines([program, "run"], {}, is_system=False, user=None, secrets=["PGPASSWORD"]))
    assert not any("\n" in line for line in lines)
    (tmp_path / "recur.service").write_text("\n".join(lines))
    verify(tmp_path / "recur.service")


@pytest.mark.parametrize("address", ["app:hunter2@/jobs?host=", "app@/jobs?password=hunter2&host="])
def test_the_unit_holds_no_password(inline, tmp_path, address):
    (tmp_path / "schedules.yaml").touch()
    unit = inline("unit", "--user", "--db", f"postgresql://{address}{tmp_path}").out
    assert "hunter2" not in unit and "User=" not in unit
    assert f"--db postgresql://app@/jobs?host={tmp_path} " in unit and "\nEnvironmentFile=" in unit
