"""Each press acts once, says what it did for as long as that is true, and repairs what is beside it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from recur.actions.pause import pause, resume
from recur.actions.runs import trigger
from recur.queries.gaps import gaps
from recur.queries.selector import Selector
from recur.web.notices import DONE_SECONDS

BACKUP = Selector(("backup",))


def test_a_form_that_is_sent_many_times_at_once_acts_once(world, serve):
    world.sync("schedules: {backup: {every: day, command: 'true'}}")
    dashboard = serve(world)
    page = dashboard.page("/")
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(page.submit, ["Trigger"] * 4))
    assert all("Run 1 of backup is triggered" in answer.text for answer in answers)
    assert len(world.runs()) == 1
    assert "Run 2 of backup is triggered" in answers[0].submit("Trigger").text


def test_a_run_with_no_version_to_guard_it_is_requeued_once(small_world, serve):
    world = small_world
    world.sync("jobs: {loose: {command: 'false'}}\nschedules: {backup: {every: day, command: 'true'}}")
    trigger(world.session, "loose")
    world.work_off(code=1)
    page = serve(world).page("/")
    for _ in range(2):
        assert "is requeued" in page.submit("Requeue run 1").text
        world.work_off(code=1)
    assert world.run(1).attempts == 2


def test_a_notice_goes_with_time_or_once_it_is_untrue(small_world, serve):
    world, dashboard = small_world, serve(small_world)
    for outdate in (lambda: resume(world.session, BACKUP), lambda: world.later(f"{DONE_SECONDS}s")):
        address = dashboard.post("/schedules/backup/pause").headers["location"]
        assert "backup is paused until" in dashboard.page(address).text
        outdate()
        assert "backup is paused until" not in dashboard.page(address).text


def test_a_refused_menu_comes_back_open_with_what_was_typed(small_world, serve):
    page = serve(small_world).page("/schedules/backup")
    refused = page.submit("Pause", until="soonish", reason='a "new" disk')
    assert '<details id="holding" open>' in refused.body and refused.invalid_fields == ["until"]
    assert (refused.field("until"), refused.field("reason")) == ("soonish", 'a "new" disk')

    pause(small_world.session, BACKUP)
    conflict = refused.submit("Pause", until="2h")
    assert "someone else" in conflict.text and conflict.field("reason") == 'a "new" disk'


def test_a_requeue_leaves_the_page_of_an_earlier_attempt(small_world, serve):
    trigger(small_world.session, "backup")
    small_world.work_off(code=1)
    assert serve(small_world).page("/runs/1?attempt=1").field("back") == "/runs/1"


@pytest.mark.parametrize(
    ("failures", "words"), [(1, "Requeue run 1"), (3, "Requeue 3 runs"), (12, "Requeue the failed runs")]
)
def test_a_gap_of_failures_is_requeued_from_its_button(small_world, serve, failures, words):
    world = small_world
    world.sync("schedules: {backup: {every: hour, command: 'true'}}")
    for _ in range(failures):
        world.later("1h").work_off(code=1)
    serve(world).page("/schedules/backup/why?at=01:00").submit(words)
    world.work_off()
    assert [run.state for run in world.runs()] == ["succeeded"] * failures and gaps(world.db) == []


def test_the_answer_for_a_slot_offers_to_resume_and_then_to_cancel(small_world, serve):
    world, dashboard, why = small_world, serve(small_world), "/schedules/backup/why?at=02:00"
    pause(world.session, BACKUP)
    world.later("3h").step()
    assert "backup is resumed" in dashboard.page(why).submit("Resume").text
    world.step()
    assert "is being stopped" in dashboard.page(why).submit("Cancel run").text
    assert dashboard.get("/schedules/backup/why?at=whenever").invalid_fields == ["at"]


def test_a_hung_run_is_cancelled_from_its_trouble(small_world, serve):
    world = small_world
    world.later("2h").step()
    world.later("25h").step()
    assert "is being stopped" in serve(world).page("/schedules/backup").submit("Cancel run 1").text
