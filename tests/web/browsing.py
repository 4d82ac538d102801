"""What a reader does in Chromium."""

import pytest

playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
expect = playwright.expect
expect.set_options(timeout=20_000)

PHONE = {"viewport": {"width": 390, "height": 740}, "has_touch": True, "is_mobile": True}


def link_of(dashboard):
    return dashboard.config.link(dashboard.port)


def click(page, name, role="button"):
    with page.expect_navigation():
        page.get_by_role(role, name=name, exact=True).click()


def press(page, name):
    """A button whose action leaves the page where it is."""
    with page.expect_response(lambda response: "notice=" in response.url):
        page.get_by_role("button", name=name, exact=True).click()


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def settled(page):
    """Until every button takes presses again."""
    expect(page.locator("[aria-disabled]")).to_have_count(0)


def refresh(page):
    """As on coming back to the tab, which spares the wait for the timer."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
