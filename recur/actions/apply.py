"""Making a labelled set of dynamic schedules match a list."""

from collections import Counter
from collections.abc import Sequence

from recur.actions import revise
from recur.actions.common import load_schedule
from recur.actions.revise import Revision
from recur.actions.schedules import Registrar, Registration
from recur.actions.selection import each_of
from recur.actions.sync import Plan
from recur.config.flags import read_name
from recur.config.labels import read_labels
from recur.errors import Invalid
from recur.model.job import Labels
from recur.queries.selector import Scope, Selector, matching
from recur.session import transaction
from recur.store import runs
from recur.store.unit_of_work import UnitOfWork
from recur.structs import replace


@transaction
def apply(
    work: UnitOfWork,
    listed: Sequence[Registration],
    labels: Labels,
    *,
    rebase: bool = False,
    dry_run: bool = False,
) -> Plan:
    """Make the dynamic schedules that have these labels be the listed ones, each of which is given them."""
    if not labels:
        raise Invalid("no label says which schedules the list replaces", "give `labels`", key="labels")
    work.dry_run = dry_run
    names = [read_name(each.name) for each in listed]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise Invalid(f"{repeated[0]!r} is listed twice", "rename or remove one")
    by_name = dict(zip(names, listed, strict=True))
    members = work.remember(matching(work.db, Selector((), labels), Scope.REMOVABLE))
    work.load(names)
    registrar = Registrar(work, rebase=rebase)

    def register(_: UnitOfWork, name: str) -> Revision:
        try:
            return registrar.register(
                replace(by_name[name], name=name, labels=_within(labels, by_name[name]))
            )
        except Invalid as error:
            raise Invalid(f"{name}: {error.cause}", error.fix, key=error.key, code=error.code) from None

    def remove(_: UnitOfWork, name: str) -> Revision:
        return revise.remove(work, load_schedule(work, name), runs.unfinished_of(work.db, [name]), "remove")

    revisions = each_of(work, names, register)
    revisions += each_of(work, [member.name for member in members if member.name not in by_name], remove)
    revisions.sort(key=lambda revision: revision.schedule.name)
    return Plan(now=work.now, revisions=revisions, jobs=(), warnings=())


def _within(labels: Labels, asked: Registration) -> Labels:
    own = read_labels(asked.labels or {})
    for key, value in labels.items():
        if own.get(key, value) != value:
            raise Invalid(
                f"its label {key}={own[key]} puts it outside {key}={value}", "leave it out", key="labels"
            )
    return {**own, **labels}
