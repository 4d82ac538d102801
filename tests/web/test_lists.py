"""Runs and events, filtered and paged both ways."""

import re

import pytest

from recur.actions.runs import trigger
from recur.web.lists import PAGE_SIZE


def ids(page):
    return [int(number) for number in re.findall(r'id="(?:run|event)-(\d+)"', page.body)]


def test_pages_cover_a_filtered_list_in_both_directions(world, serve):
    entries = "".join(f"  s{number}: {{every: hour, command: 'true'}}\n" for number in range(30))
    world.sync(f"schedules:\n{entries}")
    for hour in range(1, 7):
        world.later("1h").work_off(code=int(hour != 3))
    dashboard, period = serve(world), "from=2027-03-10T02:00Z&to=4m"
    start, end = world.now - 4 * 3600 - 30, world.now - 240
    failed = [run.id for run in world.runs() if run.state == "failed" and start <= run.created < end]
    errors = [event.id for event in world.events() if event.level == "error" and start <= event.time < end]

    for address, wanted in (
        (f"/runs?state=failed&{period}", failed),
        (f"/events?level=error&{period}", errors),
    ):
        pages = [dashboard.page(address)]
        while older := pages[-1].link("Older"):
            pages.append(dashboard.page(older))
        assert len(wanted) > PAGE_SIZE and [each for page in pages for each in ids(page)] == wanted[::-1]
        assert ids(dashboard.page(pages[1].link("Newer"))) == ids(pages[0]) and not pages[0].link("Newer")

    third = dashboard.page("/runs?before=81")
    second = dashboard.page(third.link("Newer"))
    assert ids(second) == list(range(130, 80, -1)) and ids(dashboard.page(second.link("Older"))) == ids(third)
    assert ids(dashboard.page("/runs?schedule=s0")) == [run.id for run in world.runs("s0")][::-1]


@pytest.mark.parametrize(
    ("query", "field", "words"),
    [
        ("schedule=bakup", "schedule", "did you mean backup?"),
        ("to=whenever", "to", "To: 'whenever' is not a time"),
    ],
)
def test_a_bad_filter_is_marked_and_kept(small_world, serve, query, field, words):
    trigger(small_world.session, "backup")
    dashboard = serve(small_world)
    for path in ("/runs", "/events"):
        answer = dashboard.get(f"{path}?{query}")
        assert (answer.status, answer.invalid_fields, ids(answer)) == (422, [field], [])
        assert words in answer.text and answer.field(field) == query.partition("=")[2]
