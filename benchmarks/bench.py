"""Who takes part."""

from pathlib import Path
from typing import NamedTuple

from benchmarks.contenders.apscheduler import APScheduler
from benchmarks.contenders.base import Contender
from benchmarks.contenders.cronstable import Cronstable, DurableCronstable
from benchmarks.contenders.recur import Recur

PEERS: tuple[type[Contender], ...] = (Cronstable, DurableCronstable, APScheduler)


class Bench(NamedTuple):
    peers: Path | None  # their virtualenv
    airflow: Path | None  # its own

    def contenders(self, *extra: type[Contender]) -> list[Contender]:
        """recur and the peers. `extra` are peers with the settings that suit one case best."""
        if self.peers is None:
            return [Recur()]
        return [Recur(), *(peer(self.peers.absolute()) for peer in (*PEERS, *extra))]


def names(*extra: type[Contender]) -> list[str]:
    return [peer.name for peer in (*PEERS, *extra)]
