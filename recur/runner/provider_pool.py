"""Calling providers in threads, so that one that hangs delays nothing else."""

import traceback
from collections import deque
from collections.abc import Callable, Mapping
from threading import Thread

from recur.errors import ProviderFailed
from recur.model.provider import ProviderRequest, ProviderResult, RequestKey
from recur.runner.log import Log
from recur.session import ask_provider

_MOST_THREADS = 32


class ProviderPool:
    def __init__(self, wake: Callable[[], None], log: Log) -> None:
        self.results: dict[RequestKey, ProviderResult] = {}  # the loop clears these once a step has used them
        self._wake = wake
        self._log = log
        self._queued: dict[RequestKey, ProviderRequest] = {}
        self._running: dict[RequestKey, ProviderRequest] = {}
        self._finished: deque[tuple[RequestKey, ProviderResult | Exception]] = deque()

    @property
    def is_busy(self) -> bool:
        return bool(self._queued or self._running or self.results)

    def submit(self, requests: Mapping[RequestKey, ProviderRequest]) -> None:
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

    def _call(self, key: RequestKey, request: ProviderRequest) -> None:
        try:
            self._finish(key, ask_provider(request))
        except Exception as error:  # only the main thread may log
            self._finish(key, error)

    def _finish(self, key: RequestKey, result: ProviderResult | Exception) -> None:
        self._finished.append((key, result))
        self._wake()


def _failure(request: ProviderRequest, error: Exception) -> ProviderResult:
    """As after any failure, the provider is called again later."""
    return ProviderResult(through=request.through, failure=ProviderFailed(f"it could not be asked: {error}"))
