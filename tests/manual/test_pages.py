"""What the pages refer to is there."""

import re

import pytest

from recur.config.load import load
from scripts import reference
from tests.manual.pages import DOCS, PAGES, ROOT, blocks

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def test_every_schedules_file_is_valid(tmp_path):
    files = [text for page in PAGES for text in blocks(page, "yaml") if re.search(r"(?m)^schedules:", text)]
    assert files
    for text in files:
        (tmp_path / "schedules.yaml").write_text(text)
        assert load(str(tmp_path / "schedules.yaml")).schedules, text


@each_page
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```|`[^`\n]*`", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_the_readme_lists_every_page():
    listed = re.findall(r"\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text())
    assert {page.name for page in DOCS.glob("*.md")} <= set(listed)


def test_the_architecture_names_real_files():
    paths = re.findall(r"`([a-z_]+/[a-z_/]*(?:\.py)?)`", (DOCS / "architecture.md").read_text())
    assert paths
    assert [path for path in paths if not ((ROOT / path).exists() or (ROOT / "recur" / path).exists())] == []


def test_the_reference_is_what_the_source_gives():
    stale = [path.name for path, text in reference.pages().items() if path.read_text() != text]
    assert not stale, "run python scripts/reference.py"
