"""The dashboard as it is deployed: behind nginx with TLS, and over PostgreSQL with two runners."""

import re
import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.command import Recur
from tests.support.waiting import eventually
from tests.web.browsing import centre, click, expect, press, refresh, settled
from tests.web.serving import start_dashboard

MANUAL = Path(__file__).parents[2] / "docs" / "dashboard.md"
NGINX = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log access.log;
    {temporary_folders}
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate certificate.pem;
        ssl_certificate_key key.pem;
        {location}
    }}
}}
"""
CERTIFICATE = (
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    " -keyout key.pem -out certificate.pem"
)
WAITS = "echo began; until [ -e end ]; do sleep 0.05; done; echo ended"


def is_listening(port):
    with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
        return True


@pytest.fixture
def start_nginx(tmp_path):
    """With the manual's `location`, in front of a dashboard's port."""
    nginx = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    if not (nginx and shutil.which("openssl")):
        pytest.skip("needs nginx and openssl")
    subprocess.run(["openssl", *CERTIFICATE.split()], cwd=tmp_path, check=True, capture_output=True)
    location, started = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(), re.S)[1], []

    def start(port, dashboard_port):
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        (tmp_path / "nginx.conf").write_text(
            NGINX.format(
                port=port,
                location=location.replace("8377", str(dashboard_port)),
                temporary_folders=" ".join(f"{kind}_temp_path {kind};" for kind in kinds),
            )
        )
        started.append(subprocess.Popen([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]))
        eventually(lambda: is_listening(port), what="nginx to listen")

    yield start
    for process in started:
        process.terminate()
        process.wait()


def test_behind_nginx_with_tls(recur, start_nginx, open_page):
    recur.write(f"schedules: {{backup: {{every: year, command: '{WAITS}'}}}}")
    recur.start_runner()
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    root = f"https://127.0.0.1:{port}/recur"
    dashboard, link = start_dashboard(recur, "--public-url", root)
    start_nginx(port, int(re.search(r"port (\d+)", dashboard.log.read_text())[1]))

    page = open_page(link.geturl(), 100, ignore_https_errors=True)
    expect(page.get_by_role("heading", level=1)).to_have_text("All is well")
    page.mouse.dblclick(*centre(page.get_by_role("button", name="Trigger backup")), delay=60)
    expect(page.get_by_role("status")).to_contain_text("Run 1 of backup is triggered")
    settled(page)
    eventually(lambda: recur.json("show", 1)["state"] == "running")
    click(page, "Open run 1", "link")
    (recur.folder / "end").touch()
    expect(page.get_by_role("log")).to_have_text("began\nended")

    assert page.url == f"{root}/runs/1" and len(recur.json("history")) == 1
    assert [(cookie["secure"], cookie["path"]) for cookie in page.context.cookies()] == [(True, "/recur")]
    logged = (recur.folder / "access.log").read_text()
    assert "/recur/runs/1" in logged and link.fragment.partition("=")[2] not in logged

    recur.stop(dashboard)
    refresh(page)
    expect(page.locator("#stale")).to_contain_text("out of date: the dashboard answers with status 502")


def test_on_postgresql_with_two_runners(tmp_path, postgres_server, open_page):
    with Recur(tmp_path, postgres_server.new_database()) as recur:
        recur.write(f"""
            queues: {{mail: 1}}
            schedules:
              backup: {{every: year, command: '{WAITS}'}}
              digest: {{every: year, queue: mail, command: '{WAITS}'}}
        """)
        recur.start_runner("--queue", "default")
        of_mail = recur.start_runner("--queue", "mail")
        page = open_page(start_dashboard(recur)[1].geturl())
        for name in ("backup", "digest"):
            press(page, f"Trigger {name}")
        eventually(lambda: len(recur.json("history", "--state", "running")) == 2)
        refresh(page)
        expect(page.locator(".runners li")).to_contain_text(["1 run going, serving default", "serving mail"])

        click(page, "Open run 2", "link")
        press(page, "Cancel run 2")
        eventually(lambda: recur.json("show", 2)["state"] == "cancelled")
        recur.stop(of_mail)
        refresh(page)
        press(page, "Requeue 2")
        expect(page.locator("#outlook")).to_contain_text("No runner is up for the queue mail")
        assert [run["state"] for run in recur.json("history")] == ["pending", "running"]
