"""The dashboard in Chromium."""

import pytest

from recur.actions.pause import pause, resume
from recur.actions.runs import trigger
from recur.queries.selector import Selector
from recur.web.config import read_public_url
from tests.support.flows import file
from tests.support.waiting import eventually
from tests.web.browsing import PHONE, centre, click, expect, link_of, press, refresh, settled
from tests.web.serving import start_dashboard

MARKUP = "</pre><script>document.title='ran'</script><img src=x>"
TALKER = f"""
schedules:
  talker:
    every: year
    command: |
      echo "{MARKUP}"
      printf 'waiting'
      until [ -e go ]; do sleep 0.05; done
      printf '\\r'; echo "später {MARKUP}"
      until [ -e end ]; do sleep 0.05; done
"""


def sync_many(world, count):
    world.sync(
        "schedules:\n" + "".join(f"  s{n:02}: {{every: day, command: 'true'}}\n" for n in range(count))
    )
    world.arrive()


def fail(world, name):
    trigger(world.session, name)
    world.work_off(code=1)


def test_a_real_job_is_triggered_followed_cancelled_and_requeued(recur, open_page):
    recur.write(TALKER)
    recur.start_runner()
    _, link = start_dashboard(recur)
    page = open_page(link.geturl())
    assert "token" not in page.url + page.evaluate("document.referrer + document.cookie")
    expect(page.get_by_role("heading", level=1)).to_have_text("All is well")

    press(page, "Trigger talker")
    eventually(lambda: recur.json("show", 1)["state"] == "running")
    page.goto(page.get_by_role("link", name="Open run 1").evaluate("link => link.href") + "?attempt=1")
    output = page.get_by_role("log")
    expect(output).to_have_text(f"{MARKUP}\nwaiting")
    (recur.folder / "go").touch()
    expect(output).to_have_text(f"{MARKUP}\nspäter {MARKUP}")
    assert output.locator(":not(span)").count() == 0 and page.title() != "ran"

    press(page, "Cancel run 1")
    expect(page.get_by_role("heading", level=1)).to_have_text("Run 1 Cancelled")
    (recur.folder / "end").touch()
    press(page, "Requeue 1")
    eventually(lambda: recur.json("show", 1)["state"] == "succeeded")
    refresh(page)
    expect(page.get_by_role("heading", level=1)).to_have_text("Run 1 Succeeded")
    expect(page.locator("#output-2")).to_have_text(f"{MARKUP}\nspäter {MARKUP}")
    [event] = recur.json("events", "--kind", "run.triggered")
    assert event["actor"].endswith(" (dashboard)")


def test_pause_resume_and_reschedule_without_javascript(small_world, serve, open_page):
    world = small_world
    page = open_page(link_of(serve(world)), java_script_enabled=False)
    click(page, "Pause backup")
    assert world.schedule("backup").state == "paused"
    click(page, "Resume backup")
    assert world.schedule("backup").state == "active"

    click(page, "backup", "link")
    click(page, "Reschedule…", "link")
    page.get_by_label("At", exact=True).fill("9am, 15:30")
    click(page, "Preview")
    expect(page.locator("#preview")).to_contain_text("Next run: 2027-03-10 09:00 UTC")
    assert world.cursor("backup") == "2027-03-10T02:00Z"
    click(page, "Apply")
    assert world.cursor("backup") == "2027-03-10T09:00Z"


def test_the_keyboard_alone(small_world, serve, open_page):
    page = open_page(link_of(serve(small_world)))

    def tab_to(text):
        for _ in range(20):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent") == text:
                return
        pytest.fail(f"Tab never reached {text}")

    def enter():
        with page.expect_navigation():
            page.keyboard.press("Enter")

    page.keyboard.type("/back")
    enter()
    assert page.url.endswith("/?q=back")
    tab_to("backup")
    enter()
    tab_to("Pause…")
    for key in ("Enter", "Tab", "2", "h"):
        page.keyboard.press(key)
    page.keyboard.press("Enter")
    expect(page.get_by_text("Resume…")).to_be_focused()
    assert small_world.schedule("backup").hold.pause.until == small_world.now + 7200


def test_arrow_keys_reach_any_row_and_any_mark(small_world, serve, open_page):
    world = small_world
    sync_many(world, 3)
    fail(world, "s01")
    page = open_page(link_of(serve(world)))
    for key in ("j", "ArrowDown", "ArrowDown", "ArrowRight", "Enter", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("status")).to_contain_text("Run 2 of s02 is triggered")
    settled(page)
    expect(page.get_by_role("button", name="Trigger s02")).to_be_focused()
    assert [run.schedule for run in world.runs()] == ["s01", "s02"]

    click(page, "Timeline", "link")
    for key in ("/", "ArrowDown", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("heading", level=1)).to_have_text("Run 1 Failed")


@pytest.mark.parametrize(("latency_ms", "verb"), [(0, "Pause"), (100, "Trigger")])
def test_a_double_click_acts_once_on_its_own_row(small_world, serve, open_page, latency_ms, verb):
    world = small_world
    sync_many(world, 45)
    page = open_page(link_of(serve(world)), latency_ms)
    page.get_by_role("searchbox").fill("half typ")
    row = page.locator("#schedule-s30")
    row.scroll_into_view_if_needed()
    place, events = row.bounding_box(), len(world.events())

    page.mouse.dblclick(*centre(row.get_by_role("button", name=verb)), delay=60)
    expect(page.get_by_role("status")).to_contain_text("s30 is ")
    settled(page)
    assert [event.schedule for event in world.events()[events:]] == ["s30"]
    assert row.bounding_box()["y"] == pytest.approx(place["y"], abs=10)
    expect(row.locator("button:focus")).to_have_count(1)
    expect(page.get_by_role("searchbox")).to_have_value("half typ")


def test_a_double_tap_acts_once_and_a_tap_opens_a_mark(small_world, serve, open_page):
    world = small_world
    world.sync(
        "schedules: {a: {every: hour, misfire: skip, command: 'true'}, b: {every: year, command: 'true'}}"
    )
    world.later("150m").work_off()
    page = open_page(link_of(serve(world)), 100, **PHONE)
    place = centre(page.get_by_role("button", name="Pause a"))
    fail(world, "b")
    refresh(page)
    expect(page.locator("#held")).to_be_visible()
    for _ in range(2):
        page.touchscreen.tap(*place)
    expect(page.get_by_role("status")).to_contain_text("a is paused")
    settled(page)
    assert [event.kind for event in world.events(name="a")[-2:]] == ["slots.missed", "schedule.paused"]

    click(page, "Timeline", "link")
    page.touchscreen.tap(*centre(page.locator("#lane-a .missed")))
    expect(page.locator("#answer")).to_contain_text("The slot of 2027-03-10 01:00 UTC did not run")
    page.get_by_role("button", name="Backfill…").last.tap()
    expect(page.locator("#preview")).to_contain_text("a would run 2 slots")
    page.get_by_role("button", name="Apply").tap()
    expect(page.get_by_role("status")).to_contain_text("a will run 2 slots")


def test_rows_hold_still_under_the_pointer(small_world, serve, open_page):
    world = small_world
    sync_many(world, 4)
    page = open_page(link_of(serve(world)))
    place = centre(page.get_by_role("button", name="Trigger s01"))
    page.mouse.move(*place)
    fail(world, "s03")
    world.stop_runner()  # which puts a banner above a page that is too short to scroll
    refresh(page)
    expect(page.locator("#schedule-s03")).to_contain_text("run 1 failed")
    assert centre(page.get_by_role("button", name="Trigger s01")) == pytest.approx(place, abs=1)
    page.mouse.click(*place)
    expect(page.get_by_role("status")).to_contain_text("of s01 is triggered")

    page.mouse.move(0, 0)
    refresh(page)
    expect(page.locator("tbody tr").first).to_contain_text("s03")


def test_a_page_stays_live_under_a_selection_and_drops_an_untrue_notice(small_world, serve, open_page):
    world = small_world
    world.arrive()
    page = open_page(link_of(serve(world)))
    press(page, "Pause backup")
    expect(page.get_by_role("status")).to_contain_text("backup is paused")
    page.locator(".timing").select_text()
    resume(world.session, Selector(("backup",)))
    world.stop_runner()
    refresh(page)
    expect(page.locator("#troubles")).to_contain_text("no runner is up")
    expect(page.get_by_role("status")).to_have_count(0)
    assert "every day" in page.evaluate("getSelection().toString()")


def test_a_refused_form_keeps_what_was_typed_and_can_be_sent_again(small_world, serve, open_page):
    world = small_world
    dashboard = serve(world)
    page = open_page(f"{dashboard.origin}/schedules/backup")
    page.goto(link_of(dashboard))  # signing in leads on to the page that was wanted
    page.get_by_text("Pause…").click()
    page.get_by_label("Until").fill("soonish")
    page.get_by_label("Reason").fill("a new disk")
    press(page, "Pause")
    expect(page.get_by_role("alert")).to_contain_text("Until: 'soonish' is not a time")
    expect(page.get_by_label("Until")).to_be_focused()

    page.get_by_label("Until").fill("2h")
    trigger(world.session, "backup")
    press(page, "Pause")
    expect(page.get_by_role("alert")).to_contain_text("someone else has changed it")
    press(page, "Pause")
    expect(page.locator("#pause")).to_contain_text("a new disk")
    assert world.schedule("backup").hold.pause.until == world.now + 7200


def test_a_search_is_kept_between_pages_and_follows_the_history(small_world, serve, open_page):
    page = open_page(link_of(serve(small_world)))
    search = page.get_by_role("searchbox")
    search.fill("back")
    with page.expect_navigation():
        search.press("Enter")
    click(page, "Timeline", "link")
    expect(search).to_have_value("back")
    page.go_back()
    page.go_back()
    expect(search).to_have_value("")


def test_a_refresh_keeps_the_readers_place(small_world, serve, open_page):
    world = small_world
    sync_many(world, 45)
    dashboard = serve(world)
    page = open_page(link_of(dashboard))
    page.get_by_role("searchbox").fill("half typ")
    button = page.get_by_role("button", name="Trigger s25")
    button.focus()
    place = button.bounding_box()["y"]

    fail(world, "s40")
    refresh(page)
    expect(page.locator("#schedule-s40")).to_contain_text("failed")
    expect(page.locator("tbody tr").first).to_contain_text("s00")
    expect(button).to_be_focused()
    assert button.bounding_box()["y"] == pytest.approx(place, abs=2)

    page.locator("#held").click()
    expect(page.locator("tbody tr").first).to_contain_text("s40")
    assert button.bounding_box()["y"] == pytest.approx(place, abs=2)
    expect(page.get_by_role("searchbox")).to_have_value("half typ")

    pause(world.session, Selector(("s25",)))
    press(page, "Trigger s25")
    expect(page.get_by_role("alert")).to_contain_text("someone else has changed it")

    dashboard.stop()
    refresh(page)
    expect(page.locator("#stale")).to_contain_text("out of date")


def test_pages_fit_a_phone(small_world, serve, open_page):
    world, name = small_world, "long" * 50
    world.sync(f"schedules: {{{name}: {{every: hour, command: 'echo {name}'}}}}")
    world.later("3h").work_off(code=1, output=name.encode())
    dashboard = serve(world)
    page = open_page(link_of(dashboard), viewport={"width": 360, "height": 740}, color_scheme="dark")
    of_schedule = [f"/schedules/{name}{rest}" for rest in ("", "/reschedule", "/backfill", "/why")]
    for path in ("/", "/timeline", "/runs", "/events", "/one-offs", "/runs/1", *of_schedule):
        assert page.goto(dashboard.origin + path).ok
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
    page.goto(dashboard.origin)
    strip, button = page.locator(".strip").bounding_box(), page.get_by_role("button").first.bounding_box()
    assert strip["x"] + strip["width"] <= button["x"]


def test_a_pipeline_is_repaired_on_a_phone_and_walked_by_keyboard(small_world, serve, open_page):
    world = small_world
    world.sync(file({"s0": "every: hour"} | {f"s{n}": f"after: s{n - 1}" for n in range(1, 8)}))
    world.later("1h").work_off(code=1)
    dashboard = serve(world)
    page = open_page(link_of(dashboard), 100, **PHONE)
    page.goto(f"{dashboard.origin}/schedules/s7")
    assert (
        0 < centre(page.locator("#node-s7"))[0] < page.evaluate("document.documentElement.scrollWidth") == 390
    )

    button = page.locator("#stops").get_by_role("button", name="Requeue run 1")
    button.scroll_into_view_if_needed()
    place = centre(button)
    for _ in range(2):
        page.touchscreen.tap(*place)
    expect(page.get_by_role("status")).to_contain_text("Run 1")
    settled(page)
    assert len(world.events("run.requeued")) == 1

    page.locator("#step-s0").get_by_role("link", name="s0").focus()
    for key in ("ArrowRight", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("heading", level=1)).to_have_text("Run 2 Pending")


def test_a_token_in_the_fragment_signs_in_and_is_in_no_address(small_world, serve, open_page):
    public, prefix = read_public_url("http://localhost/recur")
    dashboard = serve(small_world, public=public, prefix=prefix)
    page = open_page(f"{dashboard.origin}/recur/")
    expect(page.get_by_role("heading")).to_have_text("Open the link")
    sent = []
    page.on("request", lambda request: sent.append(request.url + request.headers.get("referer", "")))
    page.goto(f"{dashboard.origin}/recur/#token={dashboard.config.token}")
    expect(page.get_by_role("link", name="backup")).to_be_visible()
    assert page.url == f"{dashboard.origin}/recur/"
    assert sent and not any(dashboard.config.token in address for address in sent)
