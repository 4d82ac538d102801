"""Runs and events, filtered and paged both ways."""

import re
from urllib.parse import quote

import pytest

from recur.actions.one_offs import OneOff, book
from recur.actions.runs import trigger
from recur.queries.events import EventFilter, list_events
from recur.queries.history import history
from recur.web.lists import MOST_PENDING, PAGE_SIZE
from recur.web.search import read_selector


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
        ("schedule=team=", "schedule", "the label 'team' can't have the value"),
        ("schedule=team='x", "schedule", "a quotation is not closed"),
    ],
)
def test_a_bad_filter_is_marked_and_kept(small_world, serve, query, field, words):
    trigger(small_world.session, "backup")
    dashboard = serve(small_world)
    for path in ("/runs", "/events", "/one-offs"):
        answer = dashboard.get(f"{path}?{query}")
        assert (answer.status, answer.invalid_fields, ids(answer)) == (422, [field], [])
        assert words in answer.text and answer.field(field) == query.partition("=")[2]


LABELLED = """
jobs: {remind: {command: 'true'}}
schedules:
  etl-eu: {every: hour, labels: {team: data eng, region: eu}, command: 'true'}
  etl-us: {every: hour, labels: {team: data eng, region: us}, command: 'true'}
  mail-eu: {every: hour, labels: {region: eu}, command: 'true'}
"""


def test_labels_and_globs_filter_every_list_as_they_do_the_commands(world, serve):
    world.sync(LABELLED)
    book(world.session, [OneOff(job="remind", labels={"region": "eu"}), OneOff(job="remind")])
    world.later("1h").work_off()
    dashboard = serve(world)
    for typed, names, one_offs in (
        ("region=eu", ["etl-eu", "mail-eu"], [1]),
        ("team='data eng' region=us", ["etl-us"], []),
        ("etl-* region=eu", ["etl-eu"], []),
        ("*-us rem*", ["etl-us"], [2, 1]),
        ("region=mars", [], []),
    ):
        query, selector = quote(typed), read_selector(typed)
        overview = dashboard.page(f"/?q={query}")
        assert (
            re.findall(r'id="schedule-([^"]+)', overview.body) == names
            and f"All {len(names)}" in overview.text
        )
        assert re.findall(r'id="lane-([^"]+)', dashboard.page(f"/timeline?q={query}").body) == names
        assert ids(dashboard.page(f"/one-offs?schedule={query}")) == one_offs
        runs, events = history(world.db, selector).runs, list_events(world.db, EventFilter(schedule=selector))
        assert len(runs) == len(names) + len(one_offs)
        assert ids(dashboard.page(f"/runs?schedule={query}")) == [run.id for run in runs]
        assert ids(dashboard.page(f"/events?schedule={query}")) == [event.id for event in events][::-1]

    assert "1 schedule found" in dashboard.page(f"/?q={quote('ail region=eu')}").text
    assert (
        "2 schedules found" in dashboard.page(dashboard.page("/schedules/etl-eu").link("team=data eng")).text
    )
    refused = dashboard.page("/?q=region%3D")
    assert refused.invalid_fields == ["q"] and "found" not in refused.text


def test_pending_one_offs_are_listed_soonest_first_and_can_be_cancelled(world, serve):
    world.sync(LABELLED)
    later = [OneOff(job="remind", at=f"{hours}h", key=f"k{hours}") for hours in range(12, 0, -1)]
    book(world.session, [*later, OneOff(job="remind")])
    trigger(world.session, "etl-eu")
    page = serve(world).page("/one-offs")
    assert list(map(int, re.findall(r'id="pending-(\d+)', page.body))) == list(
        range(13, 13 - MOST_PENDING, -1)
    )
    assert ids(page) == list(range(13, 0, -1)) and "key k1" in page.part("pending-12", "li").text

    after = page.part("pending-12", "li").submit("Cancel")
    assert world.run(12).state == "cancelled" and 'id="pending-12"' not in after.body


def test_a_failed_one_off_can_be_dismissed_once(world, serve):
    world.sync(LABELLED)
    book(world.session, [OneOff(job="remind")])
    world.work_off(code=1)
    dashboard = serve(world)
    page = dashboard.page("/")
    assert "Requeue run 1" in page.text
    assert "'*' is not a name" in dashboard.press("/failures/*/dismiss").text
    for _ in range(2):
        after = page.submit("Dismiss")
        assert "1 failure of remind dismissed" in after.text and "All is well" in after.text
    assert len(world.events("trouble.dismissed")) == 1
