"""What the views say of schedules with `after`."""

from recur.queries.pipeline import graph, grid
from tests.support.flows import end, file

HOURLY = "every: hour"
ETL = {
    "extract": HOURLY,
    "prices": "every: day",
    "transform": "after: extract",
    "load": "after: [transform, prices]",
    "report": "cron: '0 */3 * * *', after: load",
}


def test_a_graph_has_what_is_joined_to_a_schedule_and_a_grid_shows_where_each_slot_stopped(world):
    world.sync(file(ETL | {"alone": "every: day"}))
    assert graph(world.db, "alone") is None
    whole, cut = graph(world.db, "transform"), graph(world.db, "report", 2)
    assert [(step.name, step.depth) for step in whole.steps] == list(zip(ETL, [0, 0, 1, 2, 3], strict=True))
    assert [(step.name, step.after) for step in cut.steps] == [("load", ()), ("report", ("load",))]
    assert (whole.is_cut, cut.is_cut) == (False, True)

    world.later("1h").work_off()
    world.later("1h").step()
    end(world, "extract")
    end(world, "transform", code=1)
    drawn = grid(world.db, whole, "load")
    assert [step.name for step in drawn.steps] == ["extract", "transform", "load"]
    assert [[run.state for run in slot.runs.values()] for slot in drawn.slots] == [
        ["succeeded"] * 3,
        ["succeeded", "failed", "blocked"],
    ]
    assert [slot.stopped_at and slot.stopped_at.name for slot in drawn.slots] == [None, "transform"]
    assert grid(world.db, whole, "load", count=1).has_earlier
    assert grid(world.db, whole, "load", before=drawn.slots[1].slot).slots == drawn.slots[:1]
