"""Each mistake gives one error, at its line, that names the cause."""

import pytest


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("cron: */2 * * * *", 'write cron: "*/2 * * * *"'),
        ("cron: * * * * *  # often", 'write cron: "* * * * *"'),
        ("cron: @daily", 'write cron: "@daily"'),
        ("command: ! test -f x", "for a tag"),
        ("command: !ls -l", "for a tag"),
        ("command: !!python/object/apply:os.system [ls]", "for a tag"),
        ("command: echo done: ok", "for a mapping"),
        ("command: {ls}", "for a mapping"),
        ("on_failure: {ls}", "for a mapping"),
        ("command: {{ tool }}", "single quotes"),
        ("command: [ -f x ] && ls", "single quotes"),
        ('command: "my tool" --flag', "after its closing quote"),
        ('command: "grep \\d x"', "backslash"),
        ("command: 'echo", "never closed"),
        ("command: *gone", "alias"),
        ("command: \u201cecho hi\u201d", "curly quotes"),
        ("command: ls\u00a0-l", "non-breaking"),
        ("command:", "empty"),
        ("command: []", "empty"),
        ('command: "a\\0b"', "NUL"),
        ('command: "\\ud800"', "escape"),
        ('args: ["\\0"]', "NUL"),
        ("args: {a: 1}", "not a mapping"),
        ("args: [.inf]\ncall: m:f", "can't be stored"),
        ("call: tasks.py:run", "module:function"),
        ("call: app.tasks.run", "module:function"),
        ("shell: bash -c", "recur adds -c"),
        ("timout: 1h", "did you mean timeout"),
        ("tz: UTC", "did you mean timezone"),
        ("keep: 1d", "top level"),
        ("umask: 23", "three octal digits"),
        ("umask: 089", "three octal digits"),
        ("user: 'backup:'", "user:group"),
        ("user: a:b:c", "user:group"),
        ("stop_grace: 30", "no unit"),
        ("limits: 2GB", "a mapping of limits"),
        ("limits: {memroy: 2GB}", "did you mean memory"),
        ("limits: {memory: 2000}", "not a size"),
        ("limits: {memory: 2KB}", "from 1MB"),
        ("limits: {cpu: 50%}", "number of cores"),
        ("limits: {cpu: 0}", "number of cores"),
        ("limits: {processes: 0}", "from 1 to"),
        ("limits: {nice: 20}", "from -20 to 19"),
        ("limits: {io: idel}", "did you mean idle"),
        ("timeout: 30", "no unit"),
        ("timeout: 0s", "1s or more"),
        ("timeout:", "missing"),
        ("timeout: [1h]", "a list"),
        ("retry: -1", "whole number"),
        ("retry: {delay: 1m}", "`times` is missing"),
        ("retry: {times: 1, dealy: 1m}", "did you mean delay"),
        ("retry: {times: 1, backoff: 0.5}", "1 to 100"),
        ("misfire: skipp", "did you mean skip"),
        ("log_limit: 65MB", "64MB"),
        ("env: {1ST: x}", "'1ST'"),
        ("env: [A=1]", "a list"),
        ("env: {A: [1]}", "a list"),
        ("on_start: {command: a, call: m:f}", "one command or one call"),
        ("notify: ops@example.org", "not a URL"),
        ("ping: ftp://example.org", "http"),
        ("queue: heavy", "queues: {heavy: 1}"),
        ("job: gone", "unknown job 'gone'"),
        ("exclude: ofice", "unknown calendar"),
        ("exclude: 2027-02-30", "2027-02-30"),
        ("timezone: Europe/Roma", "Europe/Rome"),
        ("cron: 0 0 30 2 *", "never"),
        ("at: 25:00", "25:00"),
        ("at: 09:00\ncron: 0 3 * * *", "every"),
        ("timeout:\u00a01h", "non-breaking"),
    ],
)
def test_a_wrong_key(refused, entry, lines, words):
    (problem,) = refused(entry(lines))
    assert problem.line == 3
    assert words in str(problem)
    assert problem.fix


@pytest.mark.parametrize(
    ("content", "line", "words"),
    [
        ("schedules:\n backup: {every: day, command: a}\n backup: {every: day, command: b}", 3, "line 2"),
        ("jobs:\n a:\n  command: x\n  Command: y", 2, "lines 3 and 4"),
        ("schedules:\n a: {every: day}", 2, "nothing to run"),
        ("schedules:\n a: {command: x}", 2, "no timing"),
        ("schedules:\n a: {every: day, comand: x}", 2, "did you mean command"),
        ("schedules:\n a: {every: day, cron: 0 3 * * *, command: x}", 2, "both `cron` and `every`"),
        ("schedules:\n a: {every: day, command: x, call: m:f}", 2, "both `command` and `call`"),
        ("schedules:\n a: {cron: */5 1,2 * * *, command: x}", 2, 'write cron: "*/5 1,2 * * *"'),
        ("schedules:\n a: {command: x, every: hour, at: :05}", 2, 'write at: ":05"'),
        ("schedules:\n a: {every: day, command: x\n b: 1", 2, "close each"),
        ("schedules:\n 42: {every: day, command: x}", 2, "run id"),
        ("schedules:\n my job: {every: day, command: x}", 2, "can't be a name"),
        (f"jobs:\n {'a' * 201}: {{command: x}}", 2, "200 characters"),
        ("schedules:\n - a: {every: day, command: x}", 1, "a list"),
        ("schedules:\n a: 0 3 * * * x", 2, "found text"),
        ("schedules:\na: {every: day, command: x}", 2, "indent it"),
        ("schedules:\n\ta: {every: day, command: x}", 2, "tab"),
        ("jobs:\n a:\n  command: x\n   timeout: 1h", 4, "indentation"),
        ("jobs:\n a: {command: x}\nschedules:\n a: {every: day, command: y}", 4, "`job: a`"),
        ("jobs:\n a: {command: x, cron: 0 3 * * *}", 2, "under a schedule"),
        (
            "jobs:\n j: {command: x, env: {A: 1}}\nschedules:\n a: {every: day, job: j, env: none}",
            4,
            "can't remove",
        ),
        ("jobs:\n a: {command: x}\n b: {command: x}\ndefaults: {queue: gone}", 4, "unknown queue"),
        ("jobs:\n a: {command: x, queue: q}\nqueues:\n q: 0", 4, "whole number"),
        ("jobs:\n a:\n  command: x\n  notify:\n  - https://example.org\n  - nonsense", 6, "not a URL"),
        (
            "jobs: {j: {command: x, labels: {a: 1}}}\nschedules: {a: {every: day, job: j, labels: none}}",
            2,
            "labels",
        ),
        ("defaults: {exclude: gone}", 1, "unknown calendar"),
        ("calendars:\n sat: {dates: 2027-01-01}", 2, "rename"),
        ("calendars:\n c: {weekdays: 2027-01-01}", 2, "does not belong"),
        ("calendars:\n c: {holidays: ATLANTIS}", 2, "ATLANTIS"),
        ("include: conf.d/**/*.yaml", 1, "**"),
        ('jobs:\n a:\n  lock: "db\n  command: echo "a b"', 3, "runs on to line 4"),
        ("x-list: [a,\n  - b", 2, "close each"),
        ("x-loop: &a [*a]", 1, "alias"),
        ("jobs: {<<: text}", 1, "merges only mappings"),
        ("keep: 1d\n---\nkeep: 2d", 3, "second YAML document"),
        ("```yaml\nkeep: 1d\n```", 1, "Markdown fence"),
        ("0 3 * * * backup", 1, "found text"),
        (b"keep: 1d\n# caf\xe9\n", 2, "UTF-8"),
        (b"keep: 1d\n\x1b[0m", 2, "control character"),
    ],
)
def test_a_wrong_file(refused, content, line, words):
    (problem,) = refused(content)
    assert problem.line == line
    assert words in str(problem)


def test_all_errors_come_together(refused):
    problems = refused("""
        schedules:
          a:
            cron: 61 * * * *
            command: {a: b}
            timeout: soon
          b:
            cron: daily
            job: gone
            queue: gone
          c:
            cron: 0 0 30 2 *
            command: ! false
            retry: many
          a: {}
    """)
    assert [problem.line for problem in problems] == [3, 4, 5, 7, 8, 9, 11, 12, 13, 14]


@pytest.mark.parametrize(
    "lines",
    [
        "env: A=s3cret",
        "env: [A=s3cret]",
        "env: {A=s3cret}",
        "env: {A:s3cret}",
        "env: {A=s3cret: x}",
        "env: {A: x,s3cret}",
        "env: {A: [s3cret]}",
        'env: {A: "s3cret\\0"}',
        "env:\n  A: *s3cret",
        "env:\n  A: !s3cret",
        "env:\n  A: &s3cret",
        "env:\n  A: @s3cret",
        "env:\n  A: s3cret: x",
        "env:\n  A: 's3cret",
        "env:\n  A: \u201cs3cret\u201d",
        "env:\n  A: s3cret\n  A: s3cret",
        "env:\nA: s3cret",
        "notify: s3cret",
        "notify: example.org/s3cret",
        "notify: https://u:s3cret@/x",
        "notify: https://u:s3cret/x@example.org",
        "notify: https://u:s3cret",
        "notify: https://example.org/s3cret ${",
        "notify: tgram://s3cret",
        "notify: nosuch://s3cret",
        "notify: {url: https://example.org/s3cret}",
        "notify: {command: x, https://example.org/s3cret}",
        "ping: slack://s3cret",
        "timeout: https://example.org/s3cret",
        "https://example.org/s3cret: x",
    ],
)
def test_no_error_repeats_a_secret(refused, entry, lines, caplog):
    caplog.set_level(1)
    assert "s3cret" not in str(refused(entry(lines))) + caplog.text


def test_a_message_is_short_and_holds_no_escape(refused, entry):
    (problem,) = refused(entry(f'timeout: "\\e[2J{"x" * 100_000}"'))
    assert len(str(problem)) < 1000
    assert "\x1b" not in str(problem)


def test_a_syntax_error_ends_the_reading(refused):
    (problem,) = refused("schedules:\n  a:\n    cron: @daily\n    command: echo a: b\n    timeout: soon")
    assert (problem.line, problem.fix) == (3, 'write cron: "@daily"')


def test_each_wrong_part_of_a_value_has_its_line(refused, entry):
    lines = "env:\n  1A: x\n  B: [x]\nretry:\n  times: x\n  Delay: y\npreload:\n- 1\n- json\n- 2"
    assert [problem.line for problem in refused(entry(lines))] == [4, 5, 7, 8, 10, 12]
