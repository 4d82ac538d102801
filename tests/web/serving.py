"""A dashboard in a thread of the test's process, and a client that signs in to it."""

import html
import re
import threading
from dataclasses import dataclass, replace
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

from recur.model.event import Actor
from recur.session import Session
from recur.store.location import open_state
from recur.web.config import ServerConfig
from recur.web.server import listen, server
from tests.support.waiting import eventually


@dataclass(frozen=True)
class Answer:
    status: int
    headers: dict
    body: str
    dashboard: "Dashboard | None" = None

    @property
    def text(self):
        """What a reader sees."""
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", self.body)).split())

    def field(self, name):
        return html.unescape(re.search(rf'name="{name}" value="([^"]*)"', self.body)[1])

    @property
    def invalid_fields(self):
        return re.findall(r'name="(\w+)"[^>]* aria-invalid', self.body)

    def part(self, element_id, tag):
        """That element alone. It must not hold another with its tag."""
        return replace(self, body=re.search(rf'<{tag}[^>]* id="{element_id}".*?</{tag}>', self.body, re.S)[0])

    def link(self, words):
        match = re.search(rf'href="([^"]*)"[^>]*>{words}<', self.body)
        return match and html.unescape(match[1])

    def submit(self, words, **typed):
        """Sends the first form that has a button with these words, as a browser would."""
        for action, form in re.findall(r'<form[^>]* action="([^"#]*)(.*?)</form>', self.body, re.S):
            if button := re.search(rf'<button(?: name="(\w+)")?[^>]*>{words}<', form):
                fields = dict(re.findall(r'<input[^>]* name="(\w+)" value="([^"]*)"', form))
                fields |= dict.fromkeys(re.findall(r'name="(\w+)" checked', form), "on")
                fields |= {button[1]: ""} if button[1] else {}
                sent = {name: html.unescape(value) for name, value in fields.items()} | typed
                return self.dashboard.press(action, **sent)
        raise AssertionError(f"there is no button {words!r} in: {self.text}")


def request(port, method, path, body=None, **headers):
    """A header that is None is not sent."""
    connection = HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        connection.request(method, path, body, {name: value for name, value in headers.items() if value})
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read().decode(errors="replace"))
    finally:
        connection.close()


class Dashboard:
    def __init__(self, world, **config):
        def open_session():
            return Session(
                open_state(world.location, clock=lambda: world.now), Actor.user("tester (dashboard)")
            )

        self.config = ServerConfig(**config)
        listener = listen("127.0.0.1", 0)
        self.port = listener.getsockname()[1]
        self.origin = f"http://127.0.0.1:{self.port}"
        self.cookie = f"recur-{self.port}={self.config.token}"
        self._server = server(self.config, open_session)
        self._thread = threading.Thread(target=self._server.run, args=([listener],))
        self._thread.start()

    def get(self, path, **headers):
        return replace(request(self.port, "GET", path, **{"Cookie": self.cookie} | headers), dashboard=self)

    def page(self, path):
        answer = self.get(path)
        assert answer.status == 200, answer.text
        return answer

    def post(self, path, form=(), **headers):
        headers = {"Cookie": self.cookie, "Origin": self.origin} | headers
        return replace(request(self.port, "POST", path, urlencode(form), **headers), dashboard=self)

    def press(self, path, **form):
        """Returns the page that follows."""
        answer = self.post(path, form)
        return self.page(answer.headers["location"]) if answer.status == 303 else answer

    def stop(self):
        self._server.should_exit = self._server.force_exit = True
        self._thread.join()


def start_dashboard(recur, *arguments):
    """The installed command. Returns its process, and the parts of its link."""
    process = recur.start("dashboard", "--port", 0, *arguments)
    link = eventually(lambda: re.search(r"(http\S+)\n", process.log.read_text()), what="the link")
    return process, urlsplit(link[1])
