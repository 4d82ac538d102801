"""Reading the manual's pages, and doing as they say. In an example's output, … stands for any text."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]


def blocks(page, language=r"\w+"):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


def transcript(text):
    """Each command after a `$`, with the output shown for it."""
    return re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", text)


def fits(shown, printed):
    pattern = re.escape(shown).replace("…\\\n", "…").replace("…", ".*")
    return re.fullmatch(pattern, printed, re.DOTALL)


def shell(recur, command):
    """Returns its output. Programs in the scratch folder come first on its PATH."""
    path = f"{recur.folder}:{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    env = os.environ | recur.env | {"PATH": path, "LC_ALL": "C.UTF-8"}
    done = subprocess.run(
        command, shell=True, cwd=recur.folder, env=env, capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def follow(page, recur):
    """Save each block that begins with its file's name, and run each command. Returns how many ran."""
    ran = 0
    for text in blocks(page):
        if name := re.match(r"# (\w+\.\w+)\n", text):
            (recur.folder / name[1]).write_text(text)
        for command, shown in transcript(text):
            printed = shell(recur, command)
            assert not shown or fits(shown, printed), f"{command}\n{printed}"
            ran += 1
    return ran
