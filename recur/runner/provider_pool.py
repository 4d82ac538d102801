"""Calling providers in threads, so that one that hangs delays nothing else."""

import traceback
from collections import deque
from collections.abc import Callable
from threading import Thread

from recur.errors import ProviderFailed
from recur.ops.shared.session import answer
from recur.ops.shared.view import Answer, Question, Topic
from recur.process.providers import ask
from recur.runner.log import Log

_MOST_THREADS = 32


class ProviderPool:
    def __init__(self, wake: Callable[[], None], log: Log) -> None:
        self.results: dict[Topic, Answer] = {}  # the loop clears these once a step has used them
        self._wake = wake
        self._log = log
        self._queued: dict[Topic, Question] = {}
        self._running: dict[Topic, Question] = {}
        self._finished: deque[tuple[Topic, Answer | Exception]] = deque()

    @property
    def is_busy(self) -> bool:
        return bool(self._queued or self._running or self.results)

    def submit(self, requests: dict[Topic, Question]) -> None:
        self._queued |= {key: request for key, request in requests.items() if key not in self._running}
        while self._queued and len(self._running) < _MOST_THREADS:
            key = next(iter(self._queued))
            request = self._running[key] = self._queued.pop(key)
            try:
                Thread(target=self._call, args=(key, request), daemon=True).start()
            except RuntimeError as error:  # the machine has no thread to give
                self._finish(key, _failure(request, error))

    def collect(self) -> None:
        while self._finished:
            key, result = self._finished.popleft()
            request = self._running.pop(key)
            if isinstance(result, Exception):
                if not isinstance(result, OSError):
                    self._log.bug("".join(traceback.format_exception(result)))
                result = _failure(request, result)
            self.results[key] = result

    def _call(self, key: Topic, request: Question) -> None:
        try:
            self._finish(key, answer(ask, request))
        except Exception as error:  # only the main thread may log
            self._finish(key, error)

    def _finish(self, key: Topic, result: Answer | Exception) -> None:
        self._finished.append((key, result))
        self._wake()


def _failure(request: Question, error: Exception) -> Answer:
    """As after any failure, the provider is called again later."""
    return Answer(request.through, [], ProviderFailed(f"it could not be asked: {error}"))
