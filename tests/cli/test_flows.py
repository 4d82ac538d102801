"""A pipeline, through the command and real processes."""

import json
import os

STEPS = """
def extract(run):
    return {"rows": 3}

def transform(run):
    return run.upstream["extract"]["rows"] * 2
"""
PIPELINE = """
    schedules:
      extract: {every: day, start: 2020-01-01, call: "etl:extract"}
      load:
        after: [extract, transform]
        command: cat $RECUR_UPSTREAM; echo $RECUR_UPSTREAM > path; exit 1
      transform: {after: extract, call: "etl:transform"}
"""


def test_trigger_waits_for_the_flow_and_each_step_reads_its_upstreams_results(recur, tmp_path):
    (recur.folder / "etl.py").write_text(STEPS)
    recur.sync(PIPELINE)
    done = recur("trigger", "extract", "--wait", status=1)
    assert json.loads(done.stdout) == {"extract": {"rows": 3}, "transform": 6}
    assert done.stderr.splitlines()[-1] == "run 2 (of load) failed (exit 1)"
    path = (recur.folder / "path").read_text().strip()
    assert path.startswith(str(tmp_path)) and not os.path.exists(path)  # /tmp itself may be read-only


def test_backfill_waits_for_the_flow(recur):
    recur.sync("""
        schedules:
          dump: {every: day, start: 2020-01-01, command: 'test $RECUR_DATE = 2020-01-01'}
          copy: {after: dump, command: 'true'}
    """)
    done = recur("backfill", "dump", "--from", "2020-01-01", "--to", "2020-01-03", "--wait", status=1)
    assert done.stdout == "4 runs: 2 succeeded, 1 failed, 1 blocked.\n"
