"""What is secret, and that no way of splitting a stream lets it through."""

import json
import random

import pytest

from recur.masking import MaskedStream, Secrets, is_secret_name
from recur.model.job import CommandTarget, Hook, Job


def test_names_that_say_so():
    secret = "PGPASSWORD API_TOKEN SSH_KEY MYSQL_PWD DB_PASS PW SECRET_KEY_BASE APIKEY token TOKEN2"
    plain = "PWD OLDPWD KEY_FILE PGPASSFILE PASSWORD_FILE SSH_ASKPASS KEYBOARD MONKEY TOKENIZERS_PARALLELISM"
    assert list(filter(is_secret_name, f"{secret} {plain}".split())) == secret.split()


@pytest.mark.parametrize(
    ("keys", "environ", "from_files", "names"),
    [
        ({}, {}, {"A": "12345678", "B": "1234567", "PW": "abcd"}, {"12345678": "A", "abcd": "PW"}),
        (
            {"env": {"DEST": "/srv/offsite", "TOKEN": "mine"}},
            {"TOKEN": "runner's"},
            {},
            {"mine": "TOKEN", "runner's": "TOKEN"},
        ),
        ({}, {"USE_TOKEN": "true", "PW": "1", "SORT_KEY": "name", "TOKEN": " "}, {}, {}),
        (
            {"notify": ("https://h/${PART}",), "ping": "${URL}"},
            {"PART": "abcd", "URL": "http://h"},
            {},
            {"abcd": "PART", "http://h": "URL"},
        ),
        (
            {"notify": (CommandTarget("$HOME/post $HOOK"),)},
            {"HOME": "/home/someone", "HOOK": "http://h"},
            {},
            {"http://h": "HOOK"},
        ),
        ({}, {"DB": "postgres://u:a%40bc@h/d"}, {}, {"a%40bc": "DB", "a@bc": "DB"}),
        ({}, {"DB": "host=h password=abcd"}, {}, {"abcd": "DB"}),
        ({"command": "PGPASSWORD='a bc' N=12345678 TOKEN=$T PW=abcd$X x"}, {}, {}, {"a bc": "PGPASSWORD"}),
        ({"on_failure": Hook(command=("env", "TOKEN=abcd", "x"))}, {}, {}, {"abcd": "TOKEN"}),
    ],
)
def test_what_is_secret(keys, environ, from_files, names):
    assert Secrets.of(Job(**keys), environ, from_files).names == names


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("mysql -phunter2", "mysql -p${PW}"),
        ("amqp://u:hunter2@h/long", "${URL}"),
        ("amqp://u:hunter2@h/other", "amqp://u:${PW}@h/other"),
        ("+ x 'it'\\''s \"é\"'", "+ x '${ODD}'"),
        (json.dumps('it\'s "é"') + repr('it\'s "é"'), "\"${ODD}\"'${ODD}'"),
        ("first line second line", "${SSH_KEY} ${SSH_KEY}"),
        ("redis://:p@ss@h, ftp://me@x.org:pw@h", "redis://:***@h, ftp://me@x.org:***@h"),
        ("x://u:$abc@h", "x://u:***@h"),
        ("http://h:80/a@b http://h:80?to=a@b ssh://git@h:22 x://u:$P@h", None),
    ],
)
def test_masks(text, masked):
    env = {"PW": "hunter2", "SSH_KEY": "first line\nsecond line\n"}
    secrets = Secrets.of(Job(env=env), {}, {"URL": "amqp://u:hunter2@h/long", "ODD": 'it\'s "é"'})
    assert secrets.mask(text) == (masked or text)


def test_a_stream_is_masked_alike_however_it_is_split():
    chance = random.Random(1)
    secrets = Secrets({"abab": "A", "aababb": "B", "}bba": "C", "u:ab@": "D"})
    for _ in range(1000):
        text = "".join(chance.choices(["a", "b", "ab", "abab", "}", "$", "://", "u:", "@", " "], k=30))
        stream, shown, rest = MaskedStream(secrets), b"", text.encode()
        while rest:
            size = chance.randint(1, 6)
            shown += stream.feed(rest[:size])
            rest = rest[size:]
        shown += stream.feed(b"", is_last=True)
        assert shown.decode() == secrets.mask(text) and b"abab" not in shown


def test_only_what_may_begin_a_secret_is_held_back():
    stream = MaskedStream(Secrets({"hunter2": "PW"}))
    chunks = [b"50%: ", b"go hun", b"t\n", b"at http://h:80", b"\n"]
    assert list(map(stream.feed, chunks)) == [b"50%: ", b"go ", b"hunt\n", b"at http://h:", b"80\n"]
    assert len(stream.feed(b"x://u:" + b"p" * 10_000)) == 10_006
