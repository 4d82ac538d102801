"""Collects a load's errors and warnings, so that they are shown together and hold no secret."""

from collections.abc import Collection
from itertools import islice

from recur.config.limits import MAX_PROBLEMS
from recur.config.targets import mask_urls
from recur.errors import Invalid, InvalidFile, Pasteable, Problem, nearest

Place = tuple[str, int]
_LONGEST_MESSAGE = 400
_MOST_COMPARED = 500


class Report:
    def __init__(self) -> None:
        self.errors: set[Problem] = set()
        self.warnings: set[Problem] = set()
        self._misread: set[Place] = set()

    def error(self, place: Place, cause: str, fix: str) -> None:
        if place in self._misread:
            return
        self.errors.add(problem(place, cause, fix))
        if len(self.errors) >= MAX_PROBLEMS:
            raise self.stop((place[0], 0), f"stopped after {MAX_PROBLEMS} errors", "mend these and try again")

    def misread(self, place: Place, cause: str, fix: str) -> None:
        """YAML did not take this line as it was meant, so whatever else seems wrong with it is noise."""
        self.error(place, cause, fix)
        self._misread.add(place)

    def warn(self, place: Place, cause: str, fix: str) -> None:
        self.warnings.add(problem(place, cause, fix))

    def stop(self, place: Place, cause: str, fix: str) -> InvalidFile:
        """What to raise when reading can't go on."""
        return InvalidFile({*self.errors, problem(place, cause, fix)})


def unknown(kind: str, name: str, known: Collection[str], otherwise: str) -> Invalid:
    if len(known) > _MOST_COMPARED:  # comparing is slow, and there may be many errors
        known = list(islice((other for other in known if other.startswith(name[:3])), _MOST_COMPARED))
    meant = nearest(name, known)
    return Invalid(f"unknown {kind} {name!r}", f"did you mean {meant}?" if meant else otherwise)


def problem(place: Place, cause: str, fix: str) -> Problem:
    return Problem(*place, _presentable(cause), fix if isinstance(fix, Pasteable) else _presentable(fix))


def _presentable(message: str) -> str:
    message = mask_urls(message)
    half = _LONGEST_MESSAGE // 2
    return message if len(message) <= _LONGEST_MESSAGE else f"{message[:half]}…{message[-half:]}"
