import os
import shutil
import subprocess

import pytest

from recur.render.unit import Service, single_unit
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
    commands = {name: [program, name] for name in ("run", "check", "keeper")}
    lines = list(
        single_unit(Service(**commands, variables={}, is_system=False, user=None, secrets=["PGPASSWORD"]))
    )
    assert not any("\n" in line for line in lines)
    (tmp_path / "recur.service").write_text("\n".join(lines))
    verify(tmp_path / "recur.service")


@pytest.mark.parametrize("address", ["app:hunter2@/jobs?host=", "app@/jobs?password=hunter2&host="])
def test_the_unit_holds_no_password(inline, tmp_path, address):
    (tmp_path / "schedules.yaml").touch()
    unit = inline("unit", "--user", "--db", f"postgresql://{address}{tmp_path}").out
    assert "hunter2" not in unit and "User=" not in unit
    assert f"--db postgresql://app@/jobs?host={tmp_path} " in unit and "\nEnvironmentFile=" in unit


def test_the_unit_carries_what_reaches_postgres_but_no_secret(inline, tmp_path, monkeypatch):
    (tmp_path / "schedules.yaml").touch()
    for name, value in {"PGHOST": "db", "PGSSLMODE": "verify-full", "PGSSLPASSWORD": "hunter2"}.items():
        monkeypatch.setenv(name, value)
    unit = inline("unit", "--db", f"postgresql:///jobs?host={tmp_path}").out
    lines = set(unit.splitlines())
    assert {"Environment=PGHOST=db", "Environment=PGSSLMODE=verify-full", "#   PGSSLPASSWORD=..."} <= lines
    assert "hunter2" not in unit and "remote-fs.target nss-user-lookup.target" in unit


@pytest.fixture
def install(recur):
    """Installs user units in the test's folder, with a systemctl that runs the given script."""

    def run(script, **options):
        (recur.folder / "schedules.yaml").touch()
        (recur.folder / "systemctl").write_text(f"#!/bin/sh\n{script}\n")
        (recur.folder / "systemctl").chmod(0o755)
        env = {"PATH": str(recur.folder), "XDG_CONFIG_HOME": str(recur.folder)}
        return recur("unit", "--install", "--user", env=env, **options)

    return run


def test_install_writes_both_units_keeps_the_old_one_and_reloads(recur, install):
    (units := recur.folder / "systemd/user").mkdir(parents=True)
    (units / "recur.service").write_text("# edited")
    for _ in range(2):
        install(f'echo "$@" > {recur.folder}/asked')
    assert sorted(os.listdir(units)) == ["recur-jobs.service", "recur.service", "recur.service.old"]
    assert (units / "recur.service.old").read_text() == "# edited"
    assert (recur.folder / "asked").read_text() == "--user daemon-reload\n"
    verify(units / "recur-jobs.service")
    verify(units / "recur.service")


def test_install_says_when_systemd_could_not_be_reloaded(install):
    done = install("echo no bus >&2; exit 1", status=1)
    assert "systemd was not reloaded: no bus" in done.stderr


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["nobody", "--user"], "a user unit runs as you"), (["no-such-user"], "there is no user")],
)
def test_an_account_that_cannot_be_used_is_refused(recur, flags, cause):
    assert cause in recur("unit", "--account", *flags, status=2).stderr


def test_the_dashboards_unit_makes_no_link(recur):
    (recur.folder / "schedules.yaml").touch()
    unit = recur("unit", "--dashboard", "--port", 9000, "--public-url", "https://example.org/recur").stdout
    flags = "--no-link --port 9000 --public-url https://example.org/recur"
    assert f"ExecStart={PROGRAM} dashboard --db {recur.location} {flags}" in unit.splitlines()
    (recur.folder / "recur-dashboard.service").write_text(unit)
    verify(recur.folder / "recur-dashboard.service")
    assert "add --dashboard" in recur("unit", "--port", 9000, status=2).stderr
