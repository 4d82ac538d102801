"""`recur next --to`, from the state or from a file. It is imported only when that is asked for."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial

from recur.actions.sync import look_past_sync, read_file
from recur.cli import schedules_file, state
from recur.cli.terminal import note, print_blocks, print_json
from recur.queries import outlook
from recur.queries.outlook import Subjects
from recur.queries.selector import Selector, zone_of
from recur.render.outlook import outlook_blocks, outlook_notes, outlook_records
from recur.session import Session, scratch_session


def print_outlook(selector: Selector, after: str | None, to: str, *, as_json: bool) -> None:
    with _opened_with_subjects(selector) as (session, subjects):
        start, end = outlook.read_range(subjects, after, to, zone_of(session.db, None))
        coming = outlook.outlook(session.db, subjects, start, end)
    if as_json:
        print_json(outlook_records(coming))
    else:
        print_blocks(outlook_blocks(coming))
    for text in outlook_notes(coming):
        note(text)


@contextmanager
def _opened_with_subjects(selector: Selector) -> Iterator[tuple[Session, Subjects]]:
    if not (path := schedules_file.given()):
        with state.opened() as session:
            yield session, outlook.stored_subjects(session.db, selector)
        return
    with state.opened_if_any() as stored, nullcontext(stored) if stored else scratch_session() as session:
        plan, subjects = look_past_sync(
            session, read_file(path), partial(outlook.subjects_of, selector=selector)
        )
        if plan.has_changes:
            note("This is the file as a sync would leave it; it has not been synced.")
        yield session, subjects
