"""The manual's examples, run as written."""

import re
import sys
import time

import pytest

from recur.actions.reschedule import skip
from recur.actions.runs import trigger
from recur.units import DAY, format_utc
from tests.alerts.receiver import Receiver
from tests.manual.pages import DOCS, ROOT, blocks, fits, follow, shell, transcript
from tests.support.waiting import eventually
from tests.support.world import World


def test_the_tutorial(recur):
    assert follow(DOCS / "tutorial.md", recur) > 10
    assert len(list(recur.folder.glob("notes-2*.tar.gz"))) == 1


def test_when_something_goes_wrong(recur):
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
    assert follow(DOCS / "operating.md", recur) > 10


def test_what_happened_to_a_slot(recur):
    world = World(recur.location, recur.folder, "2026-03-09T00:00:00Z")
    world.sync("""
        keep: 5000w
        defaults: {timezone: Europe/Rome}
        schedules:
          backup: {every: day, at: "03:00", until: 2026-03-10, command: "true"}
          report: {every: day, at: "09:00", until: 2026-03-12, command: "true"}
    """)
    skip(world.another_session("ops@web1"), "report", 3)
    world.at("2026-03-09T02:00Z").work_off()
    world.at("2026-03-10T02:00Z").step()
    world.later("3s").end(code=3, output=b"pg_dump: error: no route to host\n")
    world.at("2026-03-12T08:00Z").work_off()
    world.close()
    assert follow(DOCS / "accounting.md", recur) == 5


def test_the_command_line(recur):
    assert follow(DOCS / "cli.md", recur)


def test_the_alerts(recur):
    mail = recur.folder / "mail"
    mail.write_text('#!/bin/sh\necho "$@" > mailed\n')
    mail.chmod(0o755)
    with Receiver() as receiver:
        recur.env |= {"SLACK_WEBHOOK": receiver.url, "no_proxy": "127.0.0.1"}
        follow(DOCS / "alerts.md", recur)
    assert len(receiver.accepted) == 1
    assert "ops@example.org" in (recur.folder / "mailed").read_text()


def test_the_python_api(recur):
    follow(DOCS / "api.md", recur)
    (recur.folder / "example.py").write_text("\n".join(blocks(DOCS / "api.md", "python")))
    assert re.fullmatch(
        r"\S+ 0[12]:00:00\+00:00\nnot yet: pending\ncleanup-7 added\n", shell(recur, "python example.py")
    )
    schedule = recur.json("show", "cleanup-42")
    assert schedule["state"] == "paused"
    assert "04:00" in schedule["description"]


def test_applications(recur):
    assert follow(DOCS / "applications.md", recur) == 7
    [one_off] = recur.json("history", "-l", "tenant=42")
    assert (one_off["key"], one_off["state"]) == ("trial-42", "cancelled")


def test_the_dashboard(recur):
    [(command, shown)] = transcript("".join(blocks(DOCS / "dashboard.md", "console")))
    recur.sync("schedules: {backup: {every: day, command: 'true'}}")
    server = recur.start(*command.split()[1:], "--port", "0")  # the default port may be taken
    eventually(lambda: fits(shown.replace("8377", "…"), server.log.read_text()), what="the link")


def test_the_readmes_backup_keeps_no_failed_dump(recur):
    dump = recur.folder / "pg_dump"
    dump.write_text("#!/bin/sh\necho half; exit 1\n")
    dump.chmod(0o755)
    [example] = blocks(ROOT / "README.md", "yaml")
    recur.sync(re.sub(r" +(retry|notify): .*\n", "", example).replace("/mnt/offsite/", "offsite"))
    assert shell(recur, "recur trigger backup --wait || echo failed") == "failed\n"
    assert [run["state"] for run in recur.json("history", "prune")] == ["blocked"]
    assert not list(recur.folder.glob("shop-*"))
    dump.write_text("#!/bin/sh\necho whole\n")
    shell(recur, "recur trigger backup --wait; zgrep whole < offsite")


def test_django(recur):
    pytest.importorskip("django")
    (recur.folder / ".venv").symlink_to(sys.prefix)
    user = "User.objects.create(username='a', last_login='2020-01-01T00:00Z')"
    shell(recur, "django-admin startproject shop . && python manage.py migrate")
    shell(recur, f'python manage.py shell -c "from django.contrib.auth.models import User; {user}"')
    assert follow(DOCS / "django.md", recur) == 5
