"""An HTTP server on this machine that keeps what it is sent, and misbehaves on request."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    headers: Message
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Receiver(ThreadingHTTPServer):
    """`manner` is a status, the bytes of an answer, "hang", "dribble", "hang up" or "garble".

    It may also be a function that gives one of those for a request.
    """

    request_queue_size = 256

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.address}"
        self.manner = 200
        self.headers = {}  # of each answer
        self.tried = []
        self.accepted = []
        self.released = threading.Event()  # ends every hang
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def titles(self):
        return [alert["title"] for request in self.accepted for alert in request.json["alerts"]]

    def __exit__(self, *_):
        self.released.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, manner = self.server, self.server.manner
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        server.tried.append(request := Request(self.command, self.path, self.headers, body))
        manner = manner(request) if callable(manner) else manner
        if manner == 200:
            server.accepted.append(request)
        with suppress(OSError):
            self._answer(manner)

    do_GET = do_POST

    def _answer(self, manner):
        if manner == "hang":
            self.server.released.wait()
        elif manner == "dribble":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
            while not self.server.released.wait(0.05):
                self.wfile.write(b".")
        elif manner == "garble":
            self.wfile.write(f"what is {self.path}?\r\n".encode())
        elif manner != "hang up":
            status, answer = (200, manner) if isinstance(manner, bytes) else (manner, b"ok")
            self.send_response(status, f"About {self.path}")
            self.send_header("Location", f"{self.server.url}/moved")
            self.send_header("Content-Length", str(len(answer)))
            for header in self.server.headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(answer)

    def log_message(self, *_):
        pass
