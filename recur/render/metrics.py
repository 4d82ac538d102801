"""Samples in Prometheus's text format, version 0.0.4."""

from collections.abc import Iterable

from recur.queries.metrics import Metric, Sample

OPENING = "# HELP recur_"

_HELP = {
    Metric.GENERATED: "When these metrics were read from the state.",
    Metric.RUNNERS_UP: "Runners that are up, less temporary ones.",
    Metric.RUNNERS: "Runners, by host and state.",
    Metric.TROUBLE: "Troubles of the state as a whole, by kind.",
    Metric.ALERTS_UNDELIVERED: "Alerts that have failed to go out.",
    Metric.QUEUE_RUNS: "Unfinished runs, by queue and state. One-offs count once due, up to about 100,000.",
    Metric.SCHEDULE_STATE: "1 for the state that the schedule is in.",
    Metric.SCHEDULE_TROUBLE: "The schedule's troubles, by kind.",
    Metric.RUNS_TOTAL: "Runs of its slots in this series, less skipped ones and backfills.",
    Metric.CONSECUTIVE_FAILURES: "Runs that have failed since the last success.",
    Metric.GAP_SLOTS: "Slots in the kept history that no successful run stands for.",
    Metric.NEXT_RUN: "Its next slot, which is past while slots are owed.",
    Metric.LAST_SUCCESS: "When a run of this series last succeeded.",
    Metric.LAST_DURATION: "How long its newest succeeded or failed run took.",
    Metric.LAST_CPU: "The CPU time of that run's last attempt.",
    Metric.LAST_PEAK_MEMORY: "The peak memory of that run's last attempt.",
    Metric.EXPECT_SUCCESS_EVERY: "Its expect_success_every.",
}
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def metrics_text(samples: Iterable[Sample]) -> str:
    lines = {
        metric: [
            f"# HELP {metric} {_HELP[metric]}",
            f"# TYPE {metric} {'counter' if metric.endswith('_total') else 'gauge'}",
        ]
        for metric in Metric
    }
    for sample in samples:
        labels = ",".join(f'{label}="{text.translate(_ESCAPES)}"' for label, text in sample.labels.items())
        series = f"{sample.metric}{{{labels}}}" if labels else sample.metric
        lines[sample.metric].append(f"{series} {round(sample.value, 3)}")
    return "".join(f"{line}\n" for family in lines.values() for line in family)
