"""What goes wrong: kills at random moments and, on PostgreSQL, longer afflictions on top of them."""

import os
import random
import signal
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import cycle

from soak.forwarder import Forwarder
from soak.hosts import Host
from tests.support.postgres import Server
from tests.support.waiting import eventually

_LONGEST_AFFLICTION = 25  # long enough for a host to be reported silent


def _await_a_busy_moment(chance: random.Random) -> None:
    """Most claims, commits and spawns fall in the first milliseconds of a second."""
    time.sleep(-time.time() % 1 + chance.expovariate(1 / 0.015))


class Killer:
    def __init__(self, hosts: list[Host], seed: int) -> None:
        self.figures: Counter[str] = Counter()
        self.kills = 0
        self.supervisor_deaths: list[float] = []
        self._hosts = hosts
        self._random = random.Random(seed)

    def strike(self, spared: list[Host]) -> None:
        """Wait for a random moment, then kill a runner, a supervisor or both, if one is up."""
        time.sleep(self._random.expovariate(1 / 0.35))
        targets = [host for host in self._hosts if host not in spared and host.is_up()]
        if not targets:
            return
        host = self._random.choice(targets)
        victims = self._random.choice([{"runner"}, {"runner"}, {"supervisor"}, {"runner", "supervisor"}])
        supervisors = host.supervisors() if "supervisor" in victims else []
        if self._random.random() < 0.4:
            _await_a_busy_moment(self._random)
        if supervisors:
            with suppress(ProcessLookupError):
                os.kill(self._random.choice(supervisors), signal.SIGKILL)
                self.supervisor_deaths.append(time.time())
                self._count("supervisors")
        if "runner" in victims:
            host.kill_runner()
            self._count("runners")

    def _count(self, victims: str) -> None:
        self.kills += 1
        self.figures[f"{victims} killed"] += 1


class Afflictions:
    """The first host is frozen, the second cut off, and the server restarted, by turns.

    Each affliction yields the hosts to spare from kills meanwhile, since a kill would cut it short.
    """

    def __init__(self, hosts: list[Host], server: Server, forwarder: Forwarder, seed: int) -> None:
        self.figures: Counter[str] = Counter()
        self._hosts = hosts
        self._server = server
        self._forwarder = forwarder
        self._random = random.Random(seed)

    def during(self, killer: Killer, kills: int) -> None:
        kinds = [self._frozen, self._cut_off, self._server_down]
        for number, kind in enumerate(cycle(kinds)):
            if killer.kills >= kills and number >= len(kinds):
                return
            longest = min(kills / 6, _LONGEST_AFFLICTION)
            self._strike_for(longest / 2, killer, [])
            with kind() as spared:
                self._strike_for(longest / 5 if kind == self._server_down else longest, killer, spared)

    def _strike_for(self, longest: float, killer: Killer, spared: list[Host]) -> None:
        end = time.monotonic() + self._random.uniform(longest / 5, longest)
        while time.monotonic() < end:
            killer.strike(spared)

    def _with_a_witness(self, host: Host) -> list[Host]:
        """Only a runner that lives for a while reports another's silence."""
        return [host, self._hosts[2]] if self._random.random() < 0.5 else [host]

    @contextmanager
    def _frozen(self) -> Iterator[list[Host]]:
        host = self._hosts[0]
        eventually(host.is_up, timeout=120)
        _await_a_busy_moment(self._random)
        host.runner.send_signal(signal.SIGSTOP)
        yield self._with_a_witness(host)
        host.runner.send_signal(signal.SIGCONT)
        self.figures["freezes"] += 1

    @contextmanager
    def _cut_off(self) -> Iterator[list[Host]]:
        host = self._hosts[1]
        eventually(host.is_up, timeout=120)
        _await_a_busy_moment(self._random)
        self._forwarder.stall()
        yield self._with_a_witness(host)
        if self._random.random() < 0.5:
            self._forwarder.cut()
        self._forwarder.resume()
        self.figures["cut-offs"] += 1

    @contextmanager
    def _server_down(self) -> Iterator[list[Host]]:
        _await_a_busy_moment(self._random)
        self._server.stop(self._random.choice(["fast", "immediate"]))
        yield [self._random.choice(self._hosts)]
        self._server.start()
        self.figures["server restarts"] += 1
