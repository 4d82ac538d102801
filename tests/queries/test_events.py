from recur.model.recorded import Event
from recur.queries.events import EventFeed, EventFilter
from recur.store import events
from recur.store.location import open_state


def test_an_event_that_commits_late_is_not_lost(postgres_server):
    def add(db, kind):
        events.TABLE.add(db, [Event(0, 0, kind, "info", None, None, "test", "", {})])

    url = postgres_server.new_database()
    with open_state(url, create=True) as db, open_state(url) as slow, open_state(url) as slower:
        with slower.writing(alone=False):
            add(slower, "begun before the feed")
            add(db, "old")
            feed = EventFeed(db, EventFilter())
            assert [event.kind for event in feed.earlier] == ["old"]
            with slow.writing(alone=False):
                add(slow, "late")
                add(db, "prompt")
                assert [event.kind for event in feed.poll()] == ["prompt"]
            assert [event.kind for event in feed.poll()] == ["late"]
        assert [event.kind for event in feed.poll()] == ["begun before the feed"]
        assert feed.poll() == []
