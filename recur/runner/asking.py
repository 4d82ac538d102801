"""Asking providers in threads, so that one that hangs holds up nothing else."""

from collections import deque
from collections.abc import Callable

from recur.errors import ProviderFailed
from recur.ops.shared.session import answer
from recur.ops.shared.view import Answer, Question, Topic
from recur.runner.sessions import ask

_AT_ONCE = 32


class Asking:
    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._waiting: dict[Topic, Question] = {}
        self._asked: set[Topic] = set()
        self._arrived: deque[tuple[Topic, Answer]] = deque()
        self.answers: dict[Topic, Answer] = {}  # the loop clears these once a step has used them

    @property
    def is_busy(self) -> bool:
        return bool(self._waiting or self._asked or self.answers)

    def ask(self, questions: dict[Topic, Question]) -> None:
        self._waiting |= {
            topic: question for topic, question in questions.items() if topic not in self._asked
        }
        while self._waiting and len(self._asked) < _AT_ONCE:
            topic = next(iter(self._waiting))
            question = self._waiting.pop(topic)
            self._asked.add(topic)
            try:
                from threading import Thread

                Thread(target=self._ask, args=(topic, question), daemon=True).start()
            except (OSError, RuntimeError) as error:
                self._report(topic, _unasked(question, error))

    def gather(self) -> None:
        while self._arrived:
            topic, self.answers[topic] = self._arrived.popleft()
            self._asked.discard(topic)

    def _ask(self, topic: Topic, question: Question) -> None:
        try:
            found = answer(ask, question)
        except Exception as error:
            found = _unasked(question, error)
        self._report(topic, found)

    def _report(self, topic: Topic, found: Answer) -> None:
        self._arrived.append((topic, found))
        self._wake()


def _unasked(question: Question, error: Exception) -> Answer:
    """For want of descriptors or processes, say. It is asked again later."""
    return Answer(question.through, [], ProviderFailed(f"it could not be asked: {error}"))
