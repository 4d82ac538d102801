"""No secret reaches the spool, the state, the runner's log or what a command prints."""

from recur.actions.one_offs import OneOff, book
from recur.actions.schedules import add
from recur.model.outcome import Ending, Outcome
from recur.queries.records import run_records
from recur.queries.schedule_records import schedule_records
from tests.support.waiting import eventually

TASKS = """
import os
def returns(): return {"pw": os.environ["PGPASSWORD"], "pin": int(os.environ["PIN"])}
def raises(*_): raise ValueError("x" * 480 + os.environ["PGPASSWORD"])
"""


def test_secrets_are_masked_before_they_are_stored(recur):
    (recur.folder / "tasks.py").write_text(TASKS)
    (recur.folder / "bad.py").write_text("import tasks; tasks.raises()")
    (recur.folder / ".env").write_text("PGPASSWORD='s3cr3t \"pass\"'\nPIN=87654321")
    recur.sync("""
        defaults: {env_file: .env}
        schedules:
          traced:
            every: year
            command: set -x; echo "-p$PGPASSWORD" $TOKEN; printf s3c; sleep 0.05; echo 'r3t "pass"'; false
            on_failure: echo $TOKEN; false
          returns: {every: year, call: tasks:returns}
          raises: {every: year, call: tasks:raises}
          preload: {every: year, call: bad:f, preload: bad}
    """)
    runner = recur.start_runner("--job-output", "all", env={"TOKEN": "s3cr3t-of-the-runner"})
    _, returned, raised, unloaded = (
        recur.json("trigger", name, "--wait", status=None)[0]
        for name in ("traced", "returns", "raises", "preload")
    )
    eventually(lambda: "hook" in runner.log.read_text(), what="the hook to fail")
    assert "-p${PGPASSWORD} ${TOKEN}\n" in recur("logs", "traced").stdout
    assert returned["result"] == '{"pw": "${PGPASSWORD}", "pin": ${PIN}}'
    assert "x${PG" in raised["attempts"][0]["exception"] and "x${PG" in unloaded["attempts"][0]["detail"]
    for path in (runner.log, *recur.folder.glob("state.db*")):
        assert path.is_dir() or b"s3cr3t" not in path.read_bytes(), path


def test_plans_and_show_print_no_secret(recur):
    file = """
        schedules:
          a:
            every: year
            env: {PW: s3cr3t-N}
            command: TOKEN=s3cr3t-inline-N true -ps3cr3t-N
            args: ["postgres://u:s3cr3t-url-N@h/d"]
            on_failure: true -ps3cr3t-N
            only_if: DB_PASS=s3cr3t-check-N true
    """
    printed = recur.sync(file.replace("-N", "-1")).stdout + recur.sync(file.replace("-N", "-2")).stdout
    recur("trigger", "a", "--wait")
    for command in ("show a", "show a --json", "show 1", "events"):
        printed += recur(*command.split()).stdout
    assert "s3cr3t" not in printed and printed.count("TOKEN=${TOKEN} true -p${PW}") >= 4


def test_records_and_errors_of_a_start_have_no_secret(world):
    world.sync("""
        jobs:
          shared: {command: [PGPASSWORD=s3cr3t-1, pg_dump], env: {API_TOKEN: s3cr3t-2}}
        schedules:
          a: {every: year, job: shared, args: [s3cr3t-2, "postgres://u:s3cr3t-3@h/d"]}
    """)
    add(world.session, "b", "shared", {"every": "1h"}, args=["s3cr3t-4"], env={"DB_PASS": "s3cr3t-4"})
    book(world.session, [OneOff(job="shared", args=["s3cr3t-2"])])
    [start] = world.step()
    detail = "the program PGPASSWORD=s3cr3t-1 does not exist"
    world.step(ended=[(start.ref, Outcome(start.ref.key, Ending.START, detail=detail))])

    a, b = schedule_records(world.db, [world.schedule("a"), world.schedule("b")])
    [one_off] = run_records(world.db, world.runs())
    assert (a.args, b.args) == (["${API_TOKEN}", "postgres://u:***@h/d"], ["${DB_PASS}"])
    assert one_off.args == ["${API_TOKEN}"]
    assert one_off.attempts[0].detail == "the program PGPASSWORD=${PGPASSWORD} does not exist"
    assert world.warnings and "s3cr3t" not in f"{world.warnings} {world.events()}"
