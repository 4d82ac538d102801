"""Where the holdup of a run that waits for an upstream, or is blocked by one, begins."""

from recur.engine.upstream import Upstreams
from recur.model.run import Run
from recur.rules.dependencies import Standing, standing_in_flow
from recur.store import runs
from recur.store.unit_of_work import Snapshot


class Holdups:
    """It remembers what it has found, so that the runs of a long chain cost one walk together."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._upstreams = Upstreams(snapshot)
        self._origins: dict[int, Standing | None] = {}

    def direct(self, run: Run) -> Standing | None:
        """Of its own upstream. None if nothing holds it up, or what did is no longer on record."""
        if not run.is_held_up:
            return None
        if blocker := runs.get(self._snapshot.db, run.blocker or 0):
            return standing_in_flow(blocker, is_leader=False)
        schedule = self._snapshot.peek(run.schedule)
        return self._upstreams.holdup(run, schedule.timing) if schedule and schedule.timing else None

    def origin(self, run: Run) -> Standing | None:
        """The first up the chain that no upstream holds up in turn."""
        chain, origin = [], None
        while run.id not in self._origins and (holdup := self.direct(run)):
            chain.append(run.id)
            self._origins[run.id], origin = None, holdup
            if holdup.run is None:
                break
            run = holdup.run
        origin = self._origins.get(run.id) or origin
        self._origins |= dict.fromkeys(chain, origin)
        return origin
