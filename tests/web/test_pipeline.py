"""A schedule's graph, its grid of steps by slots, and the repairs of blocked runs."""

import re
from itertools import combinations

import pytest

from recur.actions.pause import pause, resume
from recur.actions.schedules import cancel_series
from recur.queries.pipeline import graph
from recur.queries.selector import Selector
from recur.queries.status import status
from recur.web.pipeline import MOST_STEPS, SLOTS, Drawing
from tests.support.flows import end, file, last, states

ETL = {
    "extract": "every: hour, misfire: skip",
    "transform": "after: extract",
    "check": "after: extract",
    "load": "after: [transform, check, extract]",
}


def cells(page, step):
    return re.findall(r'<td><a[^>]* class="(\w+)"', page.part(f"step-{step}", "tr").body)


def fail_in(world, step):
    world.later("1h").step()
    while world.going:
        start = next(iter(world.going.values()))
        world.end(start, code=int(start.job.command == step))


@pytest.mark.parametrize("address", ["/schedules/load", "/schedules/load/why", "/runs/8"])
def test_a_blocked_slot_is_repaired_at_its_cause_from_any_page(small_world, serve, address):
    world = small_world
    world.sync(file(ETL))
    for _ in range(2):  # so that its version is not that of the page's schedule
        pause(world.session, Selector(("transform",)))
        resume(world.session, Selector(("transform",)))
    fail_in(world, None)
    fail_in(world, "transform")
    dashboard = serve(world)
    page, failed = dashboard.page(address), last(world, "transform")
    assert "2 schedules need attention" in dashboard.page("/").text
    assert last(world, "load").id == 8 and f"blocked by run {failed.id} " in page.text

    assert "Not done" not in page.submit(f"Requeue run {failed.id}").text
    world.work_off()
    assert states(world, "load") == ["succeeded", "succeeded"]


def test_the_grid_shows_where_each_slot_stopped_and_is_paged(world, serve):
    world.sync(file(ETL))
    for step in ["extract", *[None] * (SLOTS - 2), "check", "transform"]:
        fail_in(world, step)
    dashboard = serve(world)
    page = dashboard.page("/schedules/extract")
    assert {step: cells(page, step)[:3] for step in ETL} == {
        "extract": ["succeeded", "succeeded", "succeeded"],
        "transform": ["failed", "succeeded", "succeeded"],
        "check": ["succeeded", "failed", "succeeded"],
        "load": ["blocked", "blocked", "succeeded"],
    }
    assert re.findall(r"Stopped at (\w+)", page.text) == ["transform", "check"]
    assert page.link("Reschedule…") and not dashboard.page("/schedules/load").link("Reschedule…")
    earlier = dashboard.page(page.link("Earlier slots").partition("#")[0])
    assert cells(earlier, "load") == ["blocked"] and re.findall(r"Stopped at (\w+)", earlier.text) == [
        "extract"
    ]


def test_the_backfill_of_an_upstream_is_of_that_upstream(small_world, serve):
    world = small_world
    world.sync(file({"extract": ETL["extract"], "report": "cron: '0 3 * * *', after: extract"}))
    world.later("179m").later("35s").work_off()
    assert states(world, "report") == ["blocked"]
    preview = serve(world).page("/schedules/report").part("stops", "ul").submit("Backfill extract…")
    assert "extract would run" in preview.text


def test_a_run_that_no_repair_upstream_can_free_is_started_without(small_world, serve):
    world = small_world
    world.sync(file({"extract": "every: hour", "load": "after: extract"}))
    world.later("1h").step()
    end(world, "extract", code=1)
    cancel_series(world.session, "extract")
    serve(world).page("/runs/2").submit("Start run 2 anyway")
    world.work_off()
    assert states(world, "load") == ["succeeded"]


@pytest.mark.parametrize("leader_of", [lambda _: 0, lambda number: number - 1], ids=["fan", "chain"])
def test_a_large_pipeline_is_cut_but_its_failure_is_told(small_world, serve, leader_of):
    world, count = small_world, MOST_STEPS + 10
    world.sync(
        file({"s00": "every: hour"} | {f"s{n:02}": f"after: s{leader_of(n):02}" for n in range(1, count)})
    )
    fail_in(world, f"s{count - 1}")
    page = serve(world).page("/schedules/s00")
    assert page.body.count('id="node-') == page.body.count('id="step-') == MOST_STEPS
    assert f"only the {MOST_STEPS} nearest steps" in page.text and f"Stopped at s{count - 1}" in page.text


def test_no_box_covers_another_or_an_edge_that_passes_it(small_world):
    small_world.sync(file(ETL))
    drawing = Drawing(graph(small_world.db, "load"), status(small_world.db).schedules)
    nodes = {node.label: node for node in drawing.nodes}
    assert nodes["extract"].x < nodes["check"].x == nodes["transform"].x < nodes["load"].x
    assert all(
        one.x != other.x or abs(one.y - other.y) > 32 for one, other in combinations(nodes.values(), 2)
    )
    [passing] = [edge.path for edge in drawing.edges if edge.path.count("C") == 2]
    height = int(re.search(r"(\d+)H\d+C[^C]*$", passing)[1])
    assert all(abs(height - nodes[name].y) > 16 for name in ("check", "transform"))
