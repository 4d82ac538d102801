"""Slots that come from a provider. It is users' code, so it is asked between transactions."""

from recur.errors import ProviderFailed
from recur.model.declared import Instant, Keys, Slot, Timing
from recur.model.recorded import Schedule
from recur.ops.shared.view import Question, View
from recur.rules.stretch import Stretch
from recur.timing.shifting import reach_of_shift
from recur.timing.timeline import timeline

_LOOKAHEAD = 32  # enough to see past most excluded days
_BACKOFF = (60, 120, 240, 480, 900)


class Unasked(ProviderFailed):
    """The question is noted in the view. Whatever the op does next is rolled back, and done again."""


def answered(
    view: View, schedule: Schedule, after: Instant, through: Instant, at_least: int
) -> tuple[Keys, Instant, Slot | None]:
    """The timing with the provider's slots in it, the instant up to which those are complete, and the
    slot after which it may have more."""
    keys = schedule.timing
    topic = (schedule.name, schedule.version, after)
    answer = view.answers.get(topic)
    if answer is None:
        timing = Timing.from_keys(keys)
        at_least += _LOOKAHEAD if keys.keys() & {"exclude", "start", "first_slot"} else 0
        # Slots that were skipped ahead of time must be seen past, and shifted ones seen where they began.
        first, last = reach_of_shift(timing, after, max(through, schedule.accounted_through or through))
        view.questions[topic] = Question(view.job(schedule.job, schedule), timing, first, last, at_least)
        raise Unasked("the provider has not been asked yet")
    if answer.failure:
        raise answer.failure
    last_answer = answer.slots[-1] if answer.slots and answer.slots[-1] > after else None
    if last_answer is not None and "until" in keys:
        bounded = Timing(provider="", timezone=schedule.zone, until=keys["until"], provided=(last_answer,))
        last_answer = timeline(bounded).after(after)
    return keys | {"provided": answer.slots}, min(through, answer.through), last_answer


def after_failure(schedule: Schedule, failure: ProviderFailed, now: Instant) -> Schedule:
    failures = schedule.provider_failures
    revisit = now + _BACKOFF[min(failures, len(_BACKOFF) - 1)]
    return schedule._replace(provider_error=failure.cause, provider_failures=failures + 1, revisit=revisit)


def share_of(timing: Keys, slots: Stretch) -> Keys:
    """The timing for a range to keep: of a provider's answers, only its own."""
    if "provided" not in timing:
        return timing
    return {key: timing[key] for key in ("provider", "timezone") if key in timing} | {
        "provided": list(slots.slots())
    }
