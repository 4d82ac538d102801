"""The dashboard in Chromium."""

import shutil

import pytest

from recur.actions.pause import pause
from recur.actions.runs import trigger
from recur.queries.selector import Selector
from recur.web.config import read_public_url
from tests.support.waiting import eventually
from tests.web.serving import start_dashboard

playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
expect = playwright.expect
expect.set_options(timeout=20_000)

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
MARKUP = "</pre><script>document.title='ran'</script><img src=x>"
TALKER = f"""
schedules:
  talker:
    every: year
    command: |
      echo "{MARKUP}"
      until [ -e go ]; do sleep 0.05; done
      echo "später {MARKUP}"
      until [ -e end ]; do sleep 0.05; done
"""


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("there is no chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def open_page(browser):
    """A test fails if a script does, or if the policy has to block anything."""
    contexts, complaints = [], []

    def open_page(link, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", complaints.append)
        page.on("console", lambda said: "Security Policy" in said.text and complaints.append(said.text))
        page.goto(link)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert complaints == []


def link_of(dashboard):
    return dashboard.config.link(dashboard.port)


def click(page, name, role="button"):
    with page.expect_navigation():
        page.get_by_role(role, name=name, exact=True).click()


def refresh(page):
    """As on coming back to the tab, which spares the wait for the timer."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def test_a_real_job_is_triggered_followed_cancelled_and_requeued(recur, open_page):
    recur.write(TALKER)
    recur.start_runner()
    _, link = start_dashboard(recur)
    page = open_page(link.geturl())
    assert "token" not in page.url + page.evaluate("document.referrer + document.cookie")
    expect(page.get_by_role("heading", level=1)).to_have_text("All is well")

    click(page, "Trigger talker")
    eventually(lambda: recur.json("show", 1)["state"] == "running")
    click(page, "Open run 1", "link")
    output = page.get_by_role("log")
    expect(output).to_have_text(MARKUP)
    (recur.folder / "go").touch()
    expect(output).to_have_text(f"{MARKUP}\nspäter {MARKUP}")
    assert output.locator("*").count() == 0 and page.title() != "ran"

    click(page, "Cancel run 1")
    expect(page.get_by_role("heading", level=1)).to_have_text("Run 1 Cancelled")
    (recur.folder / "end").touch()
    click(page, "Requeue 1")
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
    enter()
    assert small_world.schedule("backup").hold.pause.until == small_world.now + 7200


def test_a_refresh_keeps_the_readers_place(small_world, serve, open_page):
    world = small_world
    world.sync("schedules:\n" + "".join(f"  s{n:02}: {{every: day, command: 'true'}}\n" for n in range(45)))
    dashboard = serve(world)
    page = open_page(link_of(dashboard))
    page.get_by_role("searchbox").fill("half typ")
    button = page.get_by_role("button", name="Trigger s25")
    button.focus()
    place = button.bounding_box()["y"]

    trigger(world.session, "s40")
    world.work_off(code=1)
    refresh(page)
    expect(page.locator("tbody tr").first).to_contain_text("s40")
    expect(button).to_be_focused()
    assert button.bounding_box()["y"] == pytest.approx(place, abs=2)
    expect(page.get_by_role("searchbox")).to_have_value("half typ")

    pause(world.session, Selector(("s25",)))
    click(page, "Trigger s25")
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
    for path in ("/", "/timeline", f"/schedules/{name}", f"/schedules/{name}/reschedule", "/runs/1"):
        assert page.goto(dashboard.origin + path).ok
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
    page.goto(dashboard.origin)
    strip, button = page.locator(".strip").bounding_box(), page.get_by_role("button").first.bounding_box()
    assert strip["x"] + strip["width"] <= button["x"]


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
