"""The fork servers: one for each way that an interpreter can be started."""

from __future__ import annotations

from . import guest
from .process import Process
from .server import ForkServer
from .spawn import Launch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .service import Supervisor

MOST_SERVERS = 16  # beyond this many, idle ones end early


class ForkServers:
    def __init__(self, supervisor: Supervisor, preload_limit: float) -> None:
        self.supervisor = supervisor
        self.preload_limit = preload_limit
        self.sources = guest.sources("call", "forkserver")  # read now, before an upgrade can replace them
        self.current: dict[str, ForkServer] = {}

    def warm(self, launch: Launch) -> None:
        try:
            self._server_for(launch).check()
        except (OSError, ValueError):
            return  # the run will meet the same fault, and report it

    def submit(self, process: Process) -> None:
        try:
            server = self._server_for(process.launch)
        except (OSError, ValueError) as error:
            process.fail(error)
        else:
            server.submit(process)

    def close(self) -> None:
        for server in list(self.current.values()):
            server.end_if_idle()

    def _server_for(self, launch: Launch) -> ForkServer:
        kind = repr(
            (launch.program, launch.cwd, launch.env, launch.inherits, launch.identity, launch.preload)
        )
        if kind in self.current:
            server = self.current.pop(kind)  # to keep them in order of last use
        else:
            for oldest in list(self.current.values())[: 1 - MOST_SERVERS]:
                oldest.end_if_idle()
            server = ForkServer(self, kind, launch)
        self.current[kind] = server
        return server
