"""The Dockerfile's commands, in a PID namespace."""

import json
import re
import signal

from recur.process import system
from tests.manual.pages import DOCS, blocks
from tests.runner.site import Site
from tests.support.command import PROGRAM, as_process_1

PAGE = DOCS / "containers.md"


def arguments_of(instruction):
    [dockerfile] = blocks(PAGE, "dockerfile")
    program, *arguments = json.loads(re.search(rf"(?m)^{instruction} [^[]*(.*)", dockerfile)[1])
    assert program == "recur"
    return arguments


def start_container(site):
    """Returns the process that waits for it, and the pid that its process 1 has out here."""
    outer = site.start(*as_process_1(), PROGRAM, *arguments_of("CMD"), executable="env")
    site.says(outer, "| warmed up")
    [init] = [process.pid for process in system.living() if process.parent == outer.pid]
    return outer, init


def check_health(site, init, *names):
    """As `docker exec` would run it."""
    enter = ["nsenter", "--target", init, "--pid", "--mount"]
    return site.start(*enter, PROGRAM, *arguments_of("HEALTHCHECK"), *names, executable="env").wait(60)


def test_a_container_is_killed_restarted_and_stopped(tmp_path):
    with Site(tmp_path) as site:
        [pulse] = blocks(PAGE, "yaml")
        site.write(
            pulse + "  boot: {cron: '@reboot', command: echo warmed up}\n  held: {$NEVER, command: $HELD}"
        )
        container, init = start_container(site)
        assert check_health(site, init) == 0
        run, *_ = site.held()
        system.signal_process(init, signal.SIGKILL)
        container.wait(30)
        site(*arguments_of("HEALTHCHECK"), status=1)

        container, init = start_container(site)
        assert site.ended(run) == ("failed", "interrupted", None)
        assert (check_health(site, init), check_health(site, init, "pulse")) == (1, 0)
        system.signal_process(init, signal.SIGTERM)
        assert container.wait(30) == 0
        assert [run.state for run in site.runs("boot")] == ["succeeded"] * 2
