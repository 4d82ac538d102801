"""The indexes of labels. Each row is one `key=value` of one schedule or one-off."""

from collections.abc import Iterable, Sequence

from recur.model.job import Labels
from recur.model.run import Run
from recur.model.schedule import AnySchedule
from recur.store.database import Database, SqlCondition
from recur.store.table import insert_sql

SCHEDULE_COLUMNS = ("label", "schedule")

_MOST_COUNTED = 10_000


def index_schedules(db: Database, relabelled: Sequence[AnySchedule]) -> None:
    db.execute_many("DELETE FROM schedule_labels WHERE schedule = ?", [(each.name,) for each in relabelled])
    db.execute_many(insert_sql("schedule_labels", SCHEDULE_COLUMNS), schedule_rows(relabelled))


def schedule_rows(schedules: Iterable[AnySchedule]) -> list[tuple[str, str]]:
    return [(label, each.name) for each in schedules for label in _texts(each.labels)]


def index_runs(db: Database, unindexed: Iterable[Run]) -> None:
    if rows := [(label, run.id) for run in unindexed if run.labels for label in _texts(run.labels)]:
        db.execute_many(insert_sql("run_labels", ["label", "run"]), rows)


def unindex_runs(db: Database, indexed: Iterable[Run]) -> None:
    db.execute_many("DELETE FROM run_labels WHERE run = ?", [(run.id,) for run in indexed])


def schedule_names(db: Database, labels: Labels) -> list[str]:
    """Of those that have all of these, in order."""
    sql = " INTERSECT ".join(["SELECT schedule FROM schedule_labels WHERE label = ?"] * len(labels))
    return sorted(name for (name,) in db.rows(sql, _texts(labels)))


def rarest_first(db: Database, labels: Labels) -> Labels:
    """Among runs. They are counted no further than it takes to tell."""
    if len(labels) < 2:
        return labels
    sql = "SELECT COUNT(*) FROM (SELECT 1 FROM run_labels WHERE label = ? LIMIT ?) some_of"
    counts = {
        key: db.value(sql, [text, _MOST_COUNTED]) for key, text in zip(labels, _texts(labels), strict=True)
    }
    return {key: labels[key] for key in sorted(labels, key=counts.__getitem__)}


def on_run(column: str, labels: Labels) -> SqlCondition:
    """That the run whose id is in this column has all of these. Only the runs of the first are read."""
    return SqlCondition(f"{column} IN ({_runs_with(len(labels))})", _texts(labels))


def on_each_run(column: str, labels: Labels) -> SqlCondition:
    """The same, for a search that is already narrow. It reads only the labels of the runs that it meets."""
    return SqlCondition(" AND ".join([_has_label(column)] * len(labels)) or "TRUE", _texts(labels))


def any_run_has(db: Database, labels: Labels) -> bool:
    return bool(db.value(f"{_runs_with(len(labels))} LIMIT 1", _texts(labels)))


def _runs_with(count: int) -> str:
    also = f" AND {_has_label('rarest.run')}" * (count - 1)
    return f"SELECT run FROM run_labels rarest WHERE label = ?{also}"


def _has_label(column: str) -> str:
    return f"EXISTS (SELECT 1 FROM run_labels WHERE run = {column} AND label = ?)"


def _texts(labels: Labels) -> list[str]:
    return [f"{key}={value}" for key, value in labels.items()]
