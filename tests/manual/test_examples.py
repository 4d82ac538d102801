"""The manual's examples, run as written. In their output, … stands for any text."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

from recur.config.load import load
from recur.ops.trigger import trigger
from recur.units import DAY, format_utc
from tests.support.world import World

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"(?ms)^```(\w+)\n(.*?)^```", page.read_text())


def follow(page, recur):
    """Save each block that begins with its file's name, and run each command after a `$`."""
    path = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    how = {"cwd": recur.folder, "env": os.environ | recur.env | {"PATH": path, "LC_ALL": "C.UTF-8"}}
    ran = 0
    for language, text in blocks(page):
        if name := re.match(r"# (\w+\.\w+)\n", text):
            (recur.folder / name[1]).write_text(text)
        for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:[^$].*\n)*)", text * (language == "console")):
            done = subprocess.run(command, shell=True, capture_output=True, text=True, timeout=60, **how)
            assert done.returncode == 0, f"{command}\n{done.stderr}"
            pattern = re.escape(shown).replace("…\\\n", "…").replace("…", ".*")
            assert not shown or re.fullmatch(pattern, done.stdout, re.DOTALL), f"{command}\n{done.stdout}"
            ran += 1
    return ran


def test_the_tutorial(recur):
    assert follow(ROOT / "docs" / "tutorial.md", recur) > 10
    assert len(list(recur.folder.glob("notes-2*.tar.gz"))) == 1


def test_the_page_for_the_night(recur):
    world = World(recur.location, recur.folder, format_utc(time.time() - 2 * DAY))
    world.sync("""
        schedules:
          backup: {every: day, at: "03:00", command: "true"}
          daily-report: {every: day, at: "09:00", command: "true"}
          prices: {every: hour, misfire: skip, grace: 0s, command: "true"}
          roll-up: {every: hour, misfire: all, max_backlog: 10, command: "true"}
    """)
    for _ in range(5):
        trigger(world.session, "backup")
    world.work_off()
    trigger(world.session, "backup")
    world.work_off(code=1, output=b"No space left on device\n")
    world.now = time.time()
    world.step()
    world.close()
    assert follow(ROOT / "docs" / "operating.md", recur) > 10


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_schedules_file_is_valid_and_every_link_leads_somewhere(page, tmp_path):
    for language, text in blocks(page):
        if language == "yaml" and re.search(r"(?m)^schedules:", text):
            (tmp_path / "schedules.yaml").write_text(text)
            assert load(str(tmp_path / "schedules.yaml")).schedules
    prose = re.sub(r"(?ms)^```.*?^```|`[^`\n]*`", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
