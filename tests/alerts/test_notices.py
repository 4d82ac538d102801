"""What people are told, and how often."""

import pytest

from recur.actions.runs import trigger
from recur.actions.schedules import add
from recur.alerts.message import LONGEST_BODY
from recur.store import alerts

pytestmark = pytest.mark.parametrize("location", ["sqlite"], indirect=True)  # the outbox's tests use both


@pytest.fixture
def watch(world, receiver):
    def sync(keys):
        world.sync(f"schedules: {{backup: {{command: 'true', notify: '{receiver.url}', {keys}}}}}")

    return sync


def test_thirty_failures_give_one_alert_and_the_recovery_one_more(world, watch, post, receiver):
    watch("every: 1m")
    for _ in range(30):
        world.later("1m").work_off(code=3, output=b"disk full\n")
        post.deliver()
    [failure] = receiver.accepted
    assert failure.json["text"] == (
        "recur: backup failed\n\nRun 1, for 2027-03-10 00:01 UTC, failed on test: exit 3.\n\n"
        "Its output ended:\ndisk full\n\nTo run it again: recur requeue 1"
    )
    assert failure.json["alerts"][0].items() >= {"kind": "failed", "schedule": "backup", "run": 1}.items()

    for _ in range(3):
        world.later("1m").work_off()
        post.deliver()
    [_, recovery] = receiver.accepted
    assert recovery.json["text"] == "recur: backup recovered\n\nRun 31 succeeded, after 30 failures."
    assert post.outbox() == []


def test_a_failure_is_recalled_once_a_day(world, watch, post, receiver):
    watch("every: 6h")
    for _ in range(11):
        world.later("6h").work_off(code=1)
        post.deliver()
    assert receiver.titles() == ["backup failed", *["backup is still failing"] * 2]


def test_no_success_in_time_and_the_next_success(world, watch, post, receiver):
    watch("every: day, at: '12:00', expect_success_every: 2h")
    world.later("119m").step()
    assert post.outbox() == []
    world.later("2m").step()
    world.later("1h").step()
    world.at("2027-03-10T12:00Z").work_off()
    world.later("5s")
    post.deliver()
    assert receiver.titles() == ["backup has had no success in 2h", "backup recovered"]


@pytest.mark.parametrize(
    ("keys", "title", "advice"),
    [
        ("misfire: all, max_backlog: 5", "backup is halted", "recur resume backup"),
        ("misfire: skip", "backup missed slots", "recur gaps backup"),
    ],
)
def test_downtime_that_loses_runs_is_told_once(world, watch, post, receiver, keys, title, advice):
    watch(f"every: 1m, {keys}")
    for _ in range(3):
        world.later("1h").work_off()
        post.deliver()
    assert receiver.titles() == [title]
    assert advice in receiver.accepted[0].json["text"]


def test_slots_that_a_run_stands_for_are_no_news(world, watch, post):
    watch("every: 1m")
    world.later("1h").work_off()
    assert post.outbox() == []


def test_a_broken_schedule(world, watch, post, receiver):
    watch("every: 1m")
    with world.db.writing():
        world.db.execute("UPDATE schedules SET timing = 'oops'")
    world.later("1m").step()
    world.later("5s")
    post.deliver()
    assert receiver.titles() == ["backup is broken"]


def test_1000_schedules_failing_over_20_seconds_give_a_handful_of_messages(world, post, receiver):
    entries = "".join(f"  s{n}: {{every: 1h, command: 'false', env: {{N: '{n}'}}}}\n" for n in range(1000))
    world.sync(f"concurrency: 50\ndefaults: {{notify: '{receiver.url}'}}\nschedules:\n{entries}")
    world.at("2027-03-10T01:00Z").step()
    while world.going:
        world.later("1s").end(code=1, output=b"connection refused\n" * 200)
        post.deliver()
    world.later("2s")
    post.deliver()

    messages = [request.json for request in receiver.accepted]
    assert [message["count"] for message in messages] == [800, 200]
    assert messages[0]["title"] == "recur: 800 alerts (800 failed)"
    assert "connection refused" in messages[0]["text"]
    assert "… and 780 more." in messages[0]["text"]
    assert all(len(message["text"]) < LONGEST_BODY for message in messages)
    assert post.outbox() == []


def test_tenants_share_a_command_unless_it_names_their_variable(world, post, tmp_path):
    world.sync("""
        jobs:
          cleanup:
            command: "false"
            env: {TEAM: ops}
            notify:
              - command: echo "$TEAM $RECUR_ALERT_COUNT" >> together
              - command: echo "$TENANT $RECUR_ALERT_COUNT" >> apart
    """)
    for tenant in "abc":
        add(world.session, tenant, "cleanup", {"every": "1m"}, env={"TENANT": tenant})
    world.later("1m").work_off(code=1)
    world.later("2s")
    post.deliver()
    assert (tmp_path / "together").read_text() == "ops 3\n"
    assert sorted((tmp_path / "apart").read_text().splitlines()) == ["a 1", "b 1", "c 1"]


def test_notify_after_waits_for_failures_in_a_row(world, watch, post, receiver):
    watch("every: 1m, notify_after: 3")
    for code in (1, 1, 0, 1, 1, 1, 1, 0):
        world.later("1m").work_off(code=code)
    world.later("2s")
    post.deliver()
    failure, recovery = receiver.accepted[0].json["alerts"]
    assert (failure["run"], recovery["run"]) == (6, 8)
    assert "That is 3 failures in a row." in failure["body"]


def test_lowering_notify_after_below_the_count_alerts_once(world, watch, post):
    watch("every: 1m, notify_after: 9")
    for _ in range(3):
        world.later("1m").work_off(code=1)
    watch("every: 1m, notify_after: 2")
    for _ in range(2):
        world.later("1m").work_off(code=1)
    assert [alert.run for alert in post.outbox()] == [4]


def test_notify_output_sends_a_message_for_each_run_that_prints(world, watch, post, receiver):
    watch("every: 1m, notify_output: true, notify_after: 2")
    for code, output in [(0, b"/dev/sda1 97%\n"), (0, b""), (3, b"no disk\n")]:
        world.later("1m").work_off(code=code, output=output)
    world.later("2s")
    post.deliver()
    assert [request.json["text"].partition("\n\nThis alert is")[0] for request in receiver.accepted] == [
        "recur: backup output, run 1 on test\n\n/dev/sda1 97%\n",
        "recur: backup output, run 3 on test (failed)\n\nno disk\n",
    ]


def test_mailed_output_keeps_a_crontabs_everyday_variables(world):
    env = "{SHELL: /bin/sh, PATH: '/usr/bin:/bin', HOME: /home/ann, LOGNAME: backup, DEST: /srv/offsite}"
    world.sync(f"jobs: {{df: {{command: df, env: {env}, notify: {{command: cat}}, notify_output: true}}}}")
    trigger(world.session, "df")
    world.work_off(output=b"/bin/sh: backup of /home/ann to /srv/offsite: no tar in /usr/bin:/bin")
    [alert] = alerts.TABLE.select(world.db, "")
    assert alert.body == "/bin/sh: backup of /home/ann to ${DEST}: no tar in /usr/bin:/bin"
