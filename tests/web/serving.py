"""A dashboard in a thread of the test's process, and a client that signs in to it."""

import html
import re
import threading
from http.client import HTTPConnection
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

from recur.model.event import Actor
from recur.session import Session
from recur.store.location import open_state
from recur.web.config import ServerConfig
from recur.web.server import listen, server
from tests.support.waiting import eventually


class Answer(NamedTuple):
    status: int
    headers: dict
    body: str

    @property
    def text(self):
        """What a reader sees."""
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", self.body)).split())

    def field(self, name):
        return html.unescape(re.search(rf'name="{name}" value="([^"]*)"', self.body)[1])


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
        return request(self.port, "GET", path, **{"Cookie": self.cookie} | headers)

    def page(self, path):
        answer = self.get(path)
        assert answer.status == 200, answer.text
        return answer

    def post(self, path, form=(), **headers):
        headers = {"Cookie": self.cookie, "Origin": self.origin} | headers
        return request(self.port, "POST", path, urlencode(form), **headers)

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
