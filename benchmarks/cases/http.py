"""The HTTP API, over 10,000 schedules and 100,000 runs. Each figure is the median of several goes."""

import json
import re
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from http.client import HTTPConnection
from statistics import median

from benchmarks import history
from benchmarks.bench import Bench
from benchmarks.contenders.recur import Recur
from benchmarks.report import Row
from benchmarks.scratch import PATIENCE, Scratch
from recur.actions.tokens import create_token
from recur.session import Session, this_user

_GOES = 3
_BULK = 10_000
_REQUESTS: dict[str, Callable[[int], object]] = {  # each with its body for a go
    "GET /schedules/NAME": lambda go: None,
    "GET /schedules?cursor=NAME": lambda go: None,
    "GET /runs": lambda go: None,
    "GET /events": lambda go: None,
    "GET /next": lambda go: None,
    "GET /trouble": lambda go: None,
    "GET /status": lambda go: None,
    "POST /schedules/NAME/pause": lambda go: {},
    "PUT /schedules/new-NAME": lambda go: {"job": "shared", "every": "1h", "args": [go]},
    "POST /jobs/shared/trigger": lambda go: {"args": [go], "at": "1d", "key": go},
    "POST /one-offs": lambda go: {
        "one_offs": [{"job": "shared", "args": [n], "at": "1d", "key": f"{go}-{n}"} for n in range(_BULK)]
    },
}


def api(_: Bench) -> Iterator[Row]:
    with Scratch() as scratch:
        history.build(scratch, 10_000, 100_000, jobs={"shared": {"command": "true"}})
        with history.opened(scratch) as db:
            _token, secret = create_token(Session(db, this_user()), "bench")
        scratch.launch(Recur().bin / "recur", "dashboard", "--port", "0", "--no-link")
        link = re.compile(r"http://127\.0\.0\.1:(\d+)/\n")
        scratch.wait_for(lambda: link.search(scratch.log()), "the dashboard's address")
        [port] = link.findall(scratch.log())
        with closing(HTTPConnection("127.0.0.1", int(port), PATIENCE)) as connection:
            for line, body in _REQUESTS.items():
                took = [
                    _timed(connection, line.replace("NAME", history.name(go)), body(go), secret)
                    for go in range(_GOES)
                ]
                size = f", {_BULK:,} at once" if line.endswith("one-offs") else ""
                yield Row(f"`{line}`{size}; 10,000 schedules, 100,000 runs", "ms", {"recur": median(took)})


def _timed(connection: HTTPConnection, line: str, body: object, secret: str) -> float:
    method, path = line.split()
    sent, began = None if body is None else json.dumps(body), time.perf_counter()
    connection.request(method, f"/api/v1{path}", sent, {"Authorization": f"Bearer {secret}"})
    response = connection.getresponse()
    text = response.read()
    if response.status != 200:
        raise RuntimeError(f"{line} got {response.status}: {text.decode()}")
    return time.perf_counter() - began
