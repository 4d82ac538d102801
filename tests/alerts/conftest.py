import pytest

from recur.runner.notifier import OutboxWorker
from recur.store import alerts
from tests.alerts.receiver import Receiver
from tests.support.command import recur, recur_on_each_store  # noqa: F401
from tests.support.waiting import eventually


class Post:
    """A notifier that is stepped by hand, on the world's clock."""

    def __init__(self, world, **options):
        self.db = world.another_session().db
        self.log = []
        self.notifier = OutboxWorker(self.db, lambda _, message, __: self.log.append(message), **options)

    def step(self):
        self.notifier.wait(0)
        return self.notifier.step()

    def deliver(self):
        """Send all that is ready."""
        eventually(lambda: not self.step(), what="the notifier to finish")

    def outbox(self):
        return alerts.TABLE.select(self.db, "ORDER BY id")


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server


@pytest.fixture
def other_receiver():
    with Receiver() as server:
        yield server


@pytest.fixture
def new_post(world):
    return lambda **options: Post(world, **options)


@pytest.fixture
def post(new_post):
    return new_post()
