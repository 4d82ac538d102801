import json
import os
import pickle

import pytest

from recur.api import Recur, dumps
from recur.errors import Diagnostic, ErrorCode, Invalid, InvalidFile, NewerFormat, NotFound, Refused
from recur.store.location import open_state
from tests.support.command import Recur as Command

FILE = """
schedules:
  load: {every: day, at: "09:00", start: 2090-01-01, command: "true"}
  mail: {every: day, at: "10:00", start: 2090-01-01, command: no-such-program}
"""


def plain(value):
    return json.loads(dumps(value))


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "schedules.yaml"
    path.write_text(FILE)
    path.chmod(0o644)
    return path


@pytest.fixture(params=["sqlite", "postgres"])
def nowhere(request, tmp_path):
    """A place that holds no state yet."""
    if request.param == "sqlite":
        return str(tmp_path / "new" / "state.db")
    return request.getfixturevalue("postgres_server").new_database()


@pytest.fixture
def api(tmp_path):
    with Recur(tmp_path / "state.db") as api:
        yield api


@pytest.fixture
def command(tmp_path):
    with Command(tmp_path, str(tmp_path / "state.db")) as command:
        yield command


def test_only_a_sync_that_is_written_makes_the_state(nowhere, file, caplog):
    with Recur(nowhere, actor="deploy") as api:
        assert [each.action for each in api.sync(file, dry_run=True)] == ["added", "added"]
        file.write_text(FILE + "  old: {every: day, until: 2001-01-01, command: 'true'}")
        with pytest.raises(InvalidFile, match="2001-01-01"):
            api.sync(file)
        with pytest.raises(NotFound):
            open_state(nowhere)
        file.write_text(FILE)
        caplog.clear()
        assert [each.name for each in api.sync(file)] == [each.name for each in api.schedules()] != []
        assert {event.actor for event in api.events()} == {"deploy"}
    assert ["no-such-program" in message for message in caplog.messages] == [True]


def test_a_sync_gives_the_plan_that_the_command_does(api, command, file):
    api.sync(file)
    file.write_text(FILE.replace("09:00", "08:00"))
    printed = command.json("sync", "--dry-run")
    assert [{"kind": "schedule", **each} for each in plain(api.sync(file))] == printed
    assert [each.action for each in api.sync(file)] == ["kept", "kept"]
    file.write_text("schedules: {}")
    with pytest.raises(Refused):
        api.sync(file)
    assert [each.action for each in api.sync(file, force=True)] == ["removed", "removed"]


def test_a_relative_path_keeps_the_link_that_the_shell_is_in(api, file, tmp_path, monkeypatch):
    (link := tmp_path / "current").symlink_to(tmp_path)
    monkeypatch.chdir(link)
    monkeypatch.setenv("PWD", str(link))
    api.sync(file.name)
    assert api.sync(link / file.name, dry_run=True)[0].action == "kept"


def test_validate_gives_the_verdict_of_the_command_and_makes_no_state(api, command, file, tmp_path):
    verdict = api.validate(file)
    assert (verdict.valid, len(verdict.warnings), plain(verdict)) == (True, 1, command.json("validate"))
    file.write_text(FILE + "  call: {every: day, call: 'json:no_such_function'}")
    assert api.validate(file).valid
    verdict = api.validate(file, imports=True)
    assert (verdict.valid, [error.line for error in verdict.errors]) == (False, [5])
    assert plain(verdict) == json.loads(command("validate", "--import", "--json", status=2).stdout)
    assert not (tmp_path / "state.db").exists()


def test_doctor_gives_the_findings_of_the_command(api, command, file):
    assert [(each.check, each.level) for each in api.doctor().findings] == [("storage", "fault")]
    api.sync(file)
    checkup = api.doctor()
    assert [each.names for each in checkup.findings if each.check == "jobs"] == [("mail",)]
    printed = json.loads(command("doctor", "--json", status=1).stdout)
    assert (checkup.ok, list(checkup.checks)) == (printed["ok"], printed["checks"])
    assert [each.fix for each in checkup.findings] == [each["fix"] for each in printed["findings"]]


def test_a_backup_is_read_as_a_state(nowhere, file, tmp_path):
    with Recur(nowhere) as api:
        api.sync(file)
        path = api.backup(tmp_path / "copy.db")
        api.pause("load")
        with pytest.raises(Refused, match="exists"):
            api.backup(path)
        with Recur(path) as copy:
            assert copy.get("load").state == "active"
        api.backup(path, force=True)
    with Recur(path) as copy:
        assert (copy.get("load").state, os.stat(path).st_mode & 0o777) == ("paused", 0o600)


@pytest.mark.parametrize("bad", [None, "", "a\0b", b"schedules.yaml", 3])
def test_what_is_no_path_is_refused(api, file, bad):
    api.sync(file)
    for method in (api.sync, api.validate, api.backup):
        with pytest.raises(Invalid, match="`file` can't be"):
            method(bad)


def test_a_folder_is_not_taken_for_a_damaged_state(file, tmp_path):
    with pytest.raises(Invalid, match="is a folder, not a state"):
        Recur(tmp_path).sync(file)


@pytest.mark.parametrize(
    "error",
    [
        InvalidFile([Diagnostic("schedules.yaml", 2, "no timing", "add one")]),
        NewerFormat("format 9"),
        Invalid("too soon", "wait", key="at", code=ErrorCode.NO_SLOTS),
    ],
)
def test_an_error_comes_back_whole_from_another_process(error):
    returned = pickle.loads(pickle.dumps(error))
    assert (type(returned), str(returned), vars(returned)) == (type(error), str(error), vars(error))
