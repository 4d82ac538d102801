import pytest

FILE = """
defaults: {labels: {site: eu}}
jobs:
  digest: {command: "true", labels: {team: mail}}
schedules:
  a1: {job: digest, every: day, start: 2020-01-01, args: [1], labels: {tenant: 1}}
  b1: {command: "true", every: day, start: 2020-01-01, labels: {tenant: 1, site: us}}
  a2: {job: digest, every: day, start: 2020-01-01, args: [2], labels: {tenant: 2}}
"""


@pytest.fixture
def listed(inline, on_each_store, tmp_path):
    """The schedules that a command's JSON names."""
    (tmp_path / "schedules.yaml").write_text(FILE)
    inline("sync")

    def listed(command):
        printed = inline(*command.split(), "--json").json
        entries = printed["schedules"] if isinstance(printed, dict) else printed
        return " ".join(sorted({entry.get("name") or entry["schedule"] for entry in entries}))

    return listed


def test_every_command_takes_names_globs_and_labels(listed, inline):
    for command, names in [
        ("status -l tenant=1", "a1 b1"),
        ("status -l site=eu", "a1 a2"),
        ("status -l tenant=1 -l team=mail", "a1"),
        ("status digest -l tenant=2", "a2"),
        ("next -l tenant=1", "a1 b1"),
        ("trigger a* -l tenant=1", "a1"),
        ("trigger a2 b1", "a2 b1"),
        ("history -l tenant=1", "a1 b1"),
        ("history a*", "a1 a2"),
        ("events -l tenant=2", "a2"),
        ("backfill -l team=mail --from 2020-02-01 --to 2020-02-02", "a1 a2"),
        ("reschedule -l tenant=1 --at 05:00", "a1 b1"),
        ("reevaluate a*", "a1 a2"),
        ("skip -l site=us", "b1"),
        ("pause -l tenant=1", "a1 b1"),
        ("resume -l site=eu", "a1"),
        ("cancel -l tenant=2", "a2"),
        ("restart *", "a2"),
    ]:
        assert listed(command) == names, command
    assert listed("gaps -l tenant=1") == ""
    assert inline("show", "b1", "--json").json["labels"] == {"site": "us", "tenant": "1"}


def test_an_action_changes_all_that_it_selects_or_none(listed, inline):
    inline("cancel", "a2")
    assert "a2 is cancelled" in inline("trigger", "a1", "a2", status=1).err
    assert listed("history") == ""
    assert "stands for no schedule" in inline("pause", "-l", "tenant=3", status=1).err
    assert "no schedule that `add` made" in inline("remove", "*", status=1).err
    assert "no schedule was named" in inline("cancel", status=2).err
    assert "has no `=`" in inline("status", "-l", "tenant", status=2).err
    assert "two values" in inline("status", "-l", "tenant=1", "-l", "tenant=2", status=2).err


def test_the_index_follows_edits_and_renames(listed, inline, tmp_path):
    edited = FILE.replace("team: mail", "team: post").replace("b1: {", "c1: {renamed_from: b1, ")
    (tmp_path / "schedules.yaml").write_text(edited)
    inline("sync")
    assert listed("status -l team=post") == "a1 a2"
    assert listed("status -l tenant=1") == "a1 c1"
    inline("status", "-l", "team=mail", status=1)


def test_a_one_off_from_the_command_line(listed, inline):
    inline("trigger", "digest", "--arg", "007", "--at", "2h", "--key", "k", "--label", "tenant=9")
    [moved] = inline(
        "trigger", "digest", "--args-json", "[8]", "--at", "3h", "--key", "k", "--replace", "--json"
    ).json
    assert (moved["id"], moved["args"], moved["waiting"]) == (1, ["8"], "time")
    assert "name its job: digest" in inline("trigger", "a1", "--at", "1h", status=1).err
    assert inline("cancel", "--key", "k", "--json").json[0]["state"] == "cancelled"


def test_a_one_off_is_moved_by_its_key_alone_and_status_finds_it(listed, inline):
    inline("trigger", "digest", "--key", "k", "--arg", "7", "--label", "tenant=7")
    inline("trigger", "digest", "--key", "k", "--at", "2d", "--replace")
    [run] = inline("history", "-l", "tenant=7", "--json").json
    assert (run["args"], run["waiting"]) == (["7"], "time")
    inline("pause", "--all", "--reason", "deploy")
    shown = inline("status", "-l", "tenant=7").out
    assert "paused all schedules and one-offs until `recur resume --all` (deploy)" in shown
    assert "No schedule is selected" in shown
