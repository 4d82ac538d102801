"""A systemd unit for the runner."""

import os
from collections.abc import Iterator, Mapping, Sequence


def unit_lines(
    command: Sequence[str],
    variables: Mapping[str, str],
    *,
    is_system: bool,
    user: str | None,
    secrets: Sequence[str],
) -> Iterator[str]:
    """`secrets` names the variables whose values are to be kept out of the unit."""
    if is_system:
        yield "# Save as /etc/systemd/system/recur.service, then:"
        yield "#   systemctl daemon-reload && systemctl enable --now recur"
    else:
        yield "# Save as ~/.config/systemd/user/recur.service, then:"
        yield "#   systemctl --user daemon-reload && systemctl --user enable --now recur"
        yield "#   loginctl enable-linger    (so that it runs while you are logged out)"
    yield from ("", "[Unit]", "Description=recur scheduler")
    if is_system:
        yield from ("Wants=network-online.target", "After=network-online.target time-sync.target")
    yield from ("StartLimitIntervalSec=0", "", "[Service]", "Type=notify")
    if user:
        yield f"User={user}"
    yield f"ExecStart={_command_line(command)}"
    yield "ExecReload=/bin/sh -c 'kill -HUP $MAINPID'"
    yield from (f"Environment={_quoted(f'{name}={value}')}" for name, value in variables.items())
    if secrets:
        yield "# Set these in the file below, and let nobody else read it:"
        yield from (f"#   {name}=..." for name in secrets)
        yield f"EnvironmentFile=-{'/etc' if is_system else '%E'}/recur/recur.env"
    yield from ("Restart=always", "RestartSec=2", "WatchdogSec=60")
    yield "# Jobs outlive a restart of the runner, and one job's running out of memory stops no other."
    yield from ("KillMode=process", "OOMPolicy=continue")
    yield from ("", "[Install]", f"WantedBy={'multi-user' if is_system else 'default'}.target")


def _command_line(command: Sequence[str]) -> str:
    if any(sign in command[0] for sign in "$\"'\\") or not command[0].isprintable():
        command = ["/usr/bin/env", *command]  # systemd allows these in an argument, and not in the program
    return " ".join(_quoted(word.replace("$", "$$")) for word in command)


def _quoted(word: str) -> str:
    def escaped(char: str) -> str:
        if char in '"\\':
            return "\\" + char
        return char if char.isprintable() else "".join(f"\\x{byte:02x}" for byte in os.fsencode(char))

    text = "".join(map(escaped, word)).replace("%", "%%")
    return f'"{text}"' if text != word or any(sign in word for sign in " ';") else text
