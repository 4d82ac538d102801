"""The supervisor's loop: it takes the runner's requests, and reports outcomes."""

import os
import signal
import socket
import traceback
from collections import deque

from recur.model.outcome import Ending, Outcome
from recur.process import messages, spool
from recur.process.event_loop import BufferedSocket, EventLoop
from recur.process.messages import (
    AlreadyClaimed,
    Crashed,
    Ended,
    Idle,
    Reply,
    Start,
    Stop,
    Survived,
    Timeouts,
    Warm,
)
from recur.process.pipes import CHUNK_BYTES
from recur.process.supervisor.children import Children, Drains
from recur.process.supervisor.containment import Containment
from recur.process.supervisor.forkservers import ForkServerPool
from recur.process.supervisor.job import JobProcess, SupervisorContext

_STARTS_PER_STEP = 16  # between two steps, output is read and outcomes are reported


class Supervisor:
    def __init__(
        self,
        runner: socket.socket,
        folder_lock: int,
        folder: str,
        number: int,
        cgroup: str,
        timeouts: Timeouts,
    ) -> None:
        self._loop = loop = EventLoop()
        self._context = SupervisorContext(
            folder=folder,
            number=number,
            timeouts=timeouts,
            loop=loop,
            children=Children(),
            containment=Containment(cgroup, loop),
            drains=Drains(loop),
            report=self._report,
            report_survivor=lambda key, group: self._reply(Survived(key, group)),
        )
        self._servers = ForkServerPool(self._context)
        self._runner = BufferedSocket(loop, runner, self._read_requests)
        self._folder_lock: int | None = folder_lock
        self._queue: deque[Start] = deque()
        self._jobs: dict[str, JobProcess] = {}
        self._requests_received = 0
        self._partial_stop_request = b""
        self._is_terminated = False
        self._is_shutting_down = False
        self._has_given_up = False
        self._catch_signals()

    def run(self) -> int:
        """Returns the exit status."""
        try:
            self._serve()
        except Exception:  # a bug; the runner logs it, and follows the jobs through the spool
            self._runner.send(messages.encode(Crashed(traceback.format_exc())))
            return 1
        return 0

    def _serve(self) -> None:
        context = self._context
        control = os.open(spool.control_path(context.folder, context.number), os.O_RDWR | os.O_NONBLOCK)
        self._loop.watch(control, lambda: self._read_stop_requests(control))
        while True:
            self._loop.step(wait=not self._queue)
            if self._is_shutting_down:
                self._queue.clear()  # they have no record, so the next runner starts them
            for _ in range(min(len(self._queue), _STARTS_PER_STEP)):
                self._start(self._queue.popleft())
            self._runner.flush()
            if self._is_shutting_down and (self._has_given_up or not self._jobs):
                break
            if self._runner.closed and not self._queue:
                self._unlock_folder()
                if not self._jobs and (self._is_terminated or not context.unsaved):
                    break
        self._servers.close()
        context.drains.hand_over()

    def _unlock_folder(self) -> None:
        """From here on, a key that has no record will never start."""
        if self._folder_lock is not None:
            os.close(self._folder_lock)
            self._folder_lock = None

    def _read_requests(self, inbox: bytearray) -> None:
        for request in messages.take_messages(inbox):
            self._requests_received += 1
            match request:
                case Start():
                    self._queue.append(request)
                case Stop(key):
                    self._stop(key)
                case Warm(spec) if spec.call:
                    self._servers.warm(spec)
        self._restart_idle_timer()

    def _read_stop_requests(self, control: int) -> None:
        """From a runner that has adopted our jobs."""
        lines = self._partial_stop_request + os.read(control, CHUNK_BYTES)
        *keys, self._partial_stop_request = lines.split(b"\n")
        for key in keys:
            self._stop(key.decode())

    def _start(self, request: Start) -> None:
        if job := self._claim(request, on_failure=Ending.UNBEGUN):
            if request.spec.call:
                self._servers.submit(job)
            else:
                job.spawn()

    def _stop(self, key: str) -> None:
        job = self._jobs.get(key)
        if not job and (queued := next((start for start in self._queue if start.key == key), None)):
            self._queue.remove(queued)
            job = self._claim(queued, on_failure=Ending.STOPPED)
        if job:
            job.stop(Ending.STOPPED)

    def _shut_down(self) -> None:
        self._is_shutting_down = True
        longest_grace = max((job.spec.stop_grace for job in self._jobs.values()), default=0)
        self._loop.call_later(longest_grace + self._context.timeouts.kill_seconds, self._give_up)
        for job in list(self._jobs.values()):
            if job.record.pid:
                job.stop(Ending.SHUTDOWN)
            else:
                job.finish(Ending.UNBEGUN, "the system was shutting down")

    def _give_up(self) -> None:
        """What can't be killed must not hold up a shutdown."""
        self._has_given_up = True

    def _claim(self, request: Start, *, on_failure: Ending) -> JobProcess | None:
        """Make its record. If that fails, the runner is told, and None is returned."""
        key = request.key
        try:
            self._jobs[key] = JobProcess(self._context, key, request.spec)
        except FileExistsError:
            self._reply(AlreadyClaimed(key))
        except OSError as error:
            self._reply(Ended(Outcome(key, on_failure, detail=self._context.explain_spool_failure(error))))
        else:
            return self._jobs[key]
        return None

    def _report(self, outcome: Outcome) -> None:
        del self._jobs[outcome.key]
        self._reply(Ended(outcome))
        self._restart_idle_timer()

    def _reply(self, reply: Reply) -> None:
        self._runner.queue(messages.encode(reply))

    def _restart_idle_timer(self) -> None:
        self._loop.call_later(self._context.timeouts.idle_seconds, self._offer_to_exit)

    def _offer_to_exit(self) -> None:
        """Only the runner knows whether a request is on its way, so it decides, by closing the socket."""
        if self._jobs or self._queue or self._context.unsaved:
            self._restart_idle_timer()
        else:
            self._reply(Idle(self._requests_received))

    def _catch_signals(self) -> None:
        """Catch rather than ignore: an ignored signal would stay ignored in the jobs."""
        reader, writer = os.pipe()
        os.set_blocking(writer, False)
        signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        self._loop.watch(reader, lambda: self._on_signals(reader))
        ignored = {number for number in signal.valid_signals() if signal.getsignal(number) == signal.SIG_IGN}
        for number in {
            signal.SIGCHLD,
            signal.SIGTERM,
            signal.SIGINT,
            signal.SIGHUP,
            messages.SHUTDOWN_SIGNAL,
            *ignored,
        }:
            signal.signal(number, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())

    def _on_signals(self, reader: int) -> None:
        received = os.read(reader, CHUNK_BYTES)
        self._is_terminated |= signal.SIGTERM in received and self._runner.closed
        self._context.children.reap()
        if messages.SHUTDOWN_SIGNAL in received and not self._is_shutting_down:
            self._shut_down()
