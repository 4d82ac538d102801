"""`recur dashboard`, as a process."""

import signal
import socket
import subprocess
import sys

import pytest

from tests.support.waiting import eventually
from tests.web.serving import request, start_dashboard

FILE = "schedules: {backup: {every: day, command: 'true'}}"


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, -signal.SIGTERM)])
def test_it_prints_the_token_once_and_stops_quietly(recur, number, status):
    recur.sync(FILE)
    process, link = start_dashboard(recur)
    assert link.hostname == "127.0.0.1"
    assert request(link.port, "GET", f"/?{link.query}").status == 303
    assert recur.stop(process, number) == status
    assert process.log.read_text().splitlines()[1:] == [link.geturl()]


def test_refusals(recur):
    assert "there is no state" in recur("dashboard", "--port", 0, status=1).stderr
    recur.sync(FILE)
    assert "public URL" in recur("dashboard", "--public-url", "example.org", status=2).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refusal = recur("dashboard", "--port", taken.getsockname()[1], status=1).stderr
    assert "Address already in use" in refusal and "--port" in refusal


def test_without_the_extra():
    script = "import sys; sys.modules['uvicorn'] = None; from recur.cli import main; sys.exit(main())"
    done = subprocess.run([sys.executable, "-c", script, "dashboard"], capture_output=True, text=True)
    assert done.returncode == 2 and "needs the `web` extra" in done.stderr


def test_a_stopped_runner_is_called_frozen_by_status_and_by_the_pages(recur):
    recur.write(FILE)
    runner = recur.start_runner()
    _, link = start_dashboard(recur)
    cookie = request(link.port, "GET", f"/?{link.query}").headers["set-cookie"].partition(";")[0]

    def troubles():
        return [(each["kind"], each["fix"]) for each in recur.json("status")["trouble"]]

    runner.send_signal(signal.SIGSTOP)
    assert eventually(troubles) == [("frozen", f"kill -CONT {runner.pid}")]
    for path in ("/", "/schedules/backup"):
        page = request(link.port, "GET", path, Cookie=cookie).text
        assert "is frozen" in page and "All is well" not in page and "up for" not in page
    runner.send_signal(signal.SIGCONT)
    eventually(lambda: not troubles())
