from recur.model.event import ActorKind, Event, EventKind, Level
from recur.queries.events import EventFeed, EventFilter
from recur.store import events
from recur.store.location import open_state


def test_an_event_that_commits_late_is_not_lost(postgres_server):
    def add(db, message):
        facts = {"schedule": None, "run": None, "actor_kind": ActorKind.USER, "actor": "test", "data": {}}
        events.TABLE.add(
            db, [Event(time=0, kind=EventKind.SYNC_REFUSED, level=Level.INFO, message=message, **facts)]
        )

    url = postgres_server.new_database()
    with open_state(url, create=True) as db, open_state(url) as slow, open_state(url) as slower:
        with slower.writing(exclusive=False):
            add(slower, "begun before the feed")
            add(db, "old")
            feed = EventFeed(db, EventFilter())
            assert [event.message for event in feed.earlier] == ["old"]
            with slow.writing(exclusive=False):
                add(slow, "late")
                add(db, "prompt")
                assert [event.message for event in feed.poll(db)] == ["prompt"]
            assert [event.message for event in feed.poll(db)] == ["late"]
        assert [event.message for event in feed.poll(db)] == ["begun before the feed"]
        assert feed.poll(db) == []
