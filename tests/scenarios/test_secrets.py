"""No secret reaches the spool, the state, the runner's log or what a command prints."""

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
