import pytest

FILE = """
    defaults: {timezone: Europe/Rome}
    jobs:
      say: {command: 'echo "$1"; exit 3', env: {TOKEN: hunter2}, ping: "${PING_URL}"}
      sum: {call: "operator:add", notify: "https://alerts.invalid/hunter2"}
    schedules:
      daily: {every: day, at: 09:00, job: say, args: [hello], ping: none}
"""
SCHEDULE = {
    "name",
    "job",
    "source",
    "state",
    "overridden",
    "version",
    "series",
    "run_count",
    "next_run",
    "last_run",
}
RUN = {"id", "schedule", "slot", "origin", "state", "reason", "attempts"}
ATTEMPT = {"number", "started", "ended", "exit_code", "host"}
EVENT = {"id", "time", "kind", "level", "schedule", "run", "data"}
MOVE = {
    "mode",
    "from_version",
    "version",
    "from_next_run",
    "next_run",
    "halt_released",
    "discarded",
    "discarded_exact",
}


@pytest.fixture
def synced(inline, tmp_path):
    (tmp_path / "schedules.yaml").write_text(FILE)
    return lambda: inline("sync", "--json").json


def test_looking(on_each_store, recur_on_each_store, inline, synced):
    [entry] = synced()
    assert (entry["name"], entry["action"]) == ("daily", "added")
    [run] = recur_on_each_store.json("trigger", "daily", "--wait", status=3)
    assert run.keys() >= RUN and run["attempts"][0].keys() >= ATTEMPT
    assert (run["state"], run["reason"], run["origin"]) == ("failed", "exit", "trigger")

    status = inline("status", "--json").json
    [schedule] = status["schedules"]
    assert schedule.keys() >= SCHEDULE and schedule["last_run"] == run
    assert [trouble["kind"] for trouble in status["trouble"]] == ["no-runner", "failing"]
    assert status["runners"] == inline("runners", "--json").json == []
    shown = inline("show", "daily", "--json").json
    assert shown.items() >= schedule.items() and shown["success_rate"] == 0
    assert inline("show", run["id"], "--json").json == run
    assert (
        inline("history", "--json").json == inline("history", "say", "--since", "1h", "--json").json == [run]
    )
    assert inline("history", "--state", "succeeded", "--json").json == []
    assert inline("next", "-n", 1, "--json").json == [{"schedule": "daily", "slot": entry["next_run"]}]
    events = inline("events", "daily", "--json").json
    assert all(event.keys() >= EVENT for event in events) and events[0]["kind"] == "schedule.added"
    assert inline("logs", "daily", "--json").json == {"run": run["id"], "attempt": 1, "output": "hello\n"}

    for arguments, expected in [
        (["status"], "recur requeue 1"),
        (["show", "daily"], "TOKEN=***"),
        (["show", 1], "exit 3 after"),
        (["history"], "exit 3; trigger"),
        (["logs", 1], "hello"),
        (["events", "--kind", "run"], "run 1 failed"),
        (["next"], "daily"),
        (["next", "daily"], "at 09:00 every day (Europe/Rome)"),
        (["runners"], "No runner is up"),
        (["why", "daily"], "daily"),
        (["notify-test", "--discard"], "alert"),
        (["backup", "saved.db"], "saved.db"),
        (["copy-state", "copied.db"], "copied.db"),
        (["copy-state", "--undo"], "Runners may start on"),
        (["gaps", "--json"], "[]"),
        (["metrics"], "daily"),
        (["backfill", "daily", "--from", "3d", "--to", "now", "--dry-run"], "would run 3 slots"),
        (["validate"], "is valid"),
        (["schema"], '"misfire"'),
        (["unit"], "ExecStart="),
    ]:
        assert expected in inline(*arguments).out
    assert "no runner is up" in inline("status", "--check", status=1).out
    assert "no silent runner" in inline("runners", "--release", "web-2", status=1).err
    assert "runner stopped" in recur_on_each_store("run", "--once").stdout


def test_acting(on_each_store, inline, synced):
    def state_after(*arguments):
        [one] = inline(*arguments, "--json").json
        return one["state"]

    [entry] = synced()
    move = inline("reschedule", "daily", "--at", "10:00", "--rebase", "--if-version", 1, "--json").json
    assert move.keys() == MOVE and (move["mode"], move["from_next_run"]) == ("rebase", entry["next_run"])
    assert "would be" in inline("reschedule", "daily", "--reset", "--dry-run").out
    assert "daily*" in inline("status").out
    assert "overridden  at 10:00" in inline("show", "daily").out
    assert inline("reevaluate", "daily", "--json").json["version"] == 3
    assert state_after("pause", "daily", "--for", "2h", "--reason", "disk swap") == "paused"
    assert "disk swap" in inline("show", "daily").out
    assert state_after("resume", "daily") == "active"
    assert (state_after("pause", "--all"), state_after("resume", "--all", "--skip")) == ("paused", "active")
    third = inline("next", "daily", "-n", 3, "--json").json[2]["slot"]
    assert inline("skip", "daily", "-n", 2, "--json").json[0]["next_run"] == third
    assert state_after("trigger", "daily") == "pending"
    assert (state_after("cancel", 1), state_after("requeue", 1)) == ("cancelled", "pending")
    assert inline("requeue", "--failed", "daily", "--since", "1d", "--json").json == []
    assert (state_after("cancel", "daily"), state_after("restart", "daily")) == ("cancelled", "active")
    assert (
        state_after("add", "t1", "--job", "say", "--every", "week", "--days", "mon", "--days", "fri")
        == "active"
    )
    assert state_after("remove", "t1") == "removed"
    assert "t1" not in inline("status").out and "t1" in inline("status", "--all").out


@pytest.mark.parametrize(
    "line",
    [
        "reschedule daily --at 10:00",
        "reevaluate daily",
        "pause daily",
        "resume daily",
        "skip daily",
        "restart daily",
        "remove daily",
        "trigger daily",
        "requeue 1",
        "requeue --failed daily",
        "cancel 1",
        "cancel daily",
        "add daily --job say --every day",
    ],
)
def test_every_action_heeds_if_version(inline, synced, line):
    synced()
    inline("trigger", "daily")
    assert "at version 2, not 1" in inline(*line.split(), "--if-version", 1, status=1).err


def test_arguments_are_typed_only_for_a_function_and_secrets_are_masked(inline, synced):
    synced()
    for job, expected in (("say", ["010", "true"]), ("sum", ["010", True])):
        inline(
            "add", "t", "--job", job, "--every", "day", "--arg", "010", "--arg", "true", "--env", "K=hunter2="
        )
        assert inline("show", "t", "--json").json["job_keys"]["args"] == expected
        assert "hunter2" not in inline("show", "t").out + inline("show", "t", "--json").out


@pytest.mark.parametrize(
    ("line", "status", "expected"),
    [
        ("stauts", 2, "did you mean `recur status`?"),
        ("status --nope", 2, "see `recur status --help`"),
        ("show", 2, "no schedule was named"),
        ("show dialy", 1, "did you mean daily?"),
        ("show 99999999999999999999999", 1, "there is no run"),
        ("logs daily", 1, "no run of daily has started"),
        ("history --since whenever", 2, "'whenever' is not a time"),
        ("history --state faild", 2, "--state"),
        ("requeue daily", 1, "recur requeue --failed daily"),
        ("requeue", 2, "no run was given"),
        ("pause", 2, "give names, or --all"),
        ("pause daily --all", 2, "give names, or --all"),
        ("pause daily --for 09:00", 2, "is not a duration"),
        ("reschedule daily --at 25:00", 2, "25"),
        ("next daily --cron @daily", 2, "recur reschedule daily --dry-run"),
        ("next --timezone UTC", 2, "cron"),
        ("add t --job say --every day --env hunter2", 2, "NAME=VALUE"),
        ("status --db absent.db", 1, "absent.db"),
        ("show daily postgresql://app:hunter2@db/jobs", 1, "app:***@"),
        ("doctor postgresql://app:hunter2@db/jobs", 2, "app:***@"),
        ("status --db postgresql:/app:hunter2@db/jobs", 1, "app:***@"),
        ("status --db password=hunter2", 1, "password=***"),
        ("status --db postgresql://app:hunter2@/jobs?host=FOLDER", 1, "can't use the state"),
    ],
)
def test_a_mistake_gets_its_cause_and_the_way_forward(inline, synced, tmp_path, line, status, expected):
    synced()
    done = inline(*line.replace("FOLDER", str(tmp_path)).split(), status=status)
    assert done.out == "" and done.err.startswith("error: ") and "\n  fix: " in done.err
    assert expected in done.err and "hunter2" not in done.err


@pytest.mark.parametrize("line", ["requeue --failed", "history", "status --db", "sync --file"])
def test_an_empty_word_is_not_taken_for_none(inline, synced, line):
    synced()
    assert "it is empty" in inline(*line.split(), "", status=2).err


def test_verbs_and_names_are_completed(recur):
    def completed(words):
        shell = {
            "_RECUR_COMPLETE": "complete_bash",
            "COMP_WORDS": words,
            "COMP_CWORD": str(len(words.split()) - 1),
        }
        return recur(env=shell | {"RECUR_DB": "elsewhere.db"}).stdout.split()

    recur.sync(FILE)
    assert completed("recur res") == ["reschedule", "resume", "restart"]
    assert completed("recur show d") == []
    assert completed("recur show --db state.db d") == ["daily"]
