import re
import shutil
import stat
import subprocess
from pathlib import Path

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from recur.cli.commands.monitoring import write_metrics
from recur.errors import Refused
from recur.model.definition import SyncRefusal
from recur.model.outcome import Usage
from recur.queries import metrics as queries
from recur.queries.metrics import Metric
from recur.render.metrics import metrics_text
from recur.store import meta, runners
from recur.structs import replace
from tests.queries.histories import day, hourly, run_hours
from tests.support.world import instant

MANUAL = (Path(__file__).parents[2] / "docs" / "monitoring.md").read_text()
RULES = re.search(r"```yaml\n(groups:.*?)```", MANUAL, re.DOTALL)[1]


def metrics(db):
    return metrics_text(queries.samples(db))


def samples(text):
    return {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def test_every_family_has_its_true_value(world):
    hourly(world, "expect_success_every: 1d")
    run_hours(world, 1)
    world.at(day("02:00")).step()
    world.later("90s").end(code=1, usage=Usage(1.5, 3_000_000_000))
    world.at(day("03:00")).step()
    with world.db.writing():
        meta.SYNC_REFUSAL.put(world.db, SyncRefusal(path="/file", time=0, cause="a typo"))
    values = samples(metrics(world.db))
    assert values == {
        ("recur_generated_timestamp_seconds",): world.now,
        ("recur_runners_up",): 1,
        ("recur_runners", "test", "up"): 1,
        ("recur_trouble", "sync-refused"): 1,
        ("recur_alerts_undelivered",): 0,
        ("recur_queue_runs", "default", "pending"): 0,
        ("recur_queue_runs", "default", "running"): 1,
        ("recur_schedule_state", "roll", "active"): 1,
        ("recur_schedule_trouble", "roll", "failing"): 1,
        ("recur_schedule_runs_total", "roll"): 3,
        ("recur_schedule_consecutive_failures", "roll"): 1,
        ("recur_schedule_gap_slots", "roll"): 1,
        ("recur_schedule_next_run_timestamp_seconds", "roll"): instant(day("04:00")),
        ("recur_schedule_last_success_timestamp_seconds", "roll"): instant(day("01:00")),
        ("recur_schedule_last_duration_seconds", "roll"): 90,
        ("recur_schedule_last_cpu_seconds", "roll"): 1.5,
        ("recur_schedule_last_peak_memory_bytes", "roll"): 3_000_000_000,
        ("recur_schedule_expect_success_every_seconds", "roll"): 86400,
    }
    assert {name for name, *_ in values} == set(Metric)


def test_odd_names_and_a_damaged_schedule(world):
    host = 'a "b"\\n\n{c},=é\\'
    world.sync("schedules: {'9a.b:c@d-e': {every: hour, command: 'true'}}")
    runners.TABLE.put(world.db, [replace(world.arrive(), host=host)])
    world.db.execute("UPDATE schedules SET timing = 'nonsense', job_keys = 'nonsense'")
    values = samples(metrics(world.db))
    assert values["recur_runners", host, "up"] == values["recur_schedule_state", "9a.b:c@d-e", "broken"] == 1


def test_the_file_is_replaced_whole_and_anyone_may_read_it(tmp_path):
    path = tmp_path / "recur.prom"
    write_metrics("# HELP recur_old\n", str(path))
    with path.open() as reader:
        write_metrics("# HELP recur_new\n", str(path))
        assert reader.read() == "# HELP recur_old\n"
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("# HELP recur_new\n", 0o644)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("name", "words"),
    [("notes", "not a file of recur's"), (".", "not a file of recur's"), ("no/x.prom", "folder must exist")],
)
def test_a_wrong_path_loses_nothing(tmp_path, name, words):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(Refused, match=words):
        write_metrics("# HELP recur_new\n", str(tmp_path / name))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_manual_lists_each_metric_and_its_rules_use_no_other():
    assert set(re.findall(r"^\| `(recur_\w+)`", MANUAL, re.MULTILINE)) == set(Metric)
    for rule in yaml.safe_load(RULES)["groups"][0]["rules"]:
        used = set(re.findall(r"recur_\w+", rule["expr"]))
        assert used and used <= set(Metric)


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")
def test_promtool_accepts_the_metrics_and_the_rules(world, tmp_path):
    hourly(world)
    run_hours(world, 1)
    subprocess.run(["promtool", "check", "metrics"], input=metrics(world.db), text=True, check=True)
    (tmp_path / "rules.yaml").write_text(RULES)
    subprocess.run(["promtool", "check", "rules", tmp_path / "rules.yaml"], check=True)
