"""Where alerts and pings go. A target's URL is a secret: no message here repeats one."""

import os
import re
from collections.abc import Mapping
from functools import lru_cache

from recur.errors import ErrorCode, Invalid, missing_extra
from recur.model.job import Target

VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]{0,30})://")
_WEB_SCHEMES = ("http", "https")
HIDDEN = "***"


def is_webhook(url: str) -> bool:
    return _scheme(url) in _WEB_SCHEMES


def check_target(url: str) -> None:
    """Refuses a `notify` URL that could never be sent to. Nothing is contacted."""
    scheme = _checked_scheme(url)
    if scheme in _WEB_SCHEMES:
        _check_web_address(url)
    elif scheme:
        _check_with_apprise(url, scheme)


def check_ping(url: str) -> None:
    scheme = _checked_scheme(url)
    if scheme in _WEB_SCHEMES:
        _check_web_address(url)
    elif scheme:
        raise Invalid(f"{mask(url)} is not an http or https URL", "other kinds of target go under `notify`")


def fill(text: str, environ: Mapping[str, str]) -> str:
    def value(variable: re.Match[str]) -> str:
        if not environ.get(variable[1]):
            raise Invalid(
                f"the variable {variable[1]} is not set",
                f"set {variable[1]} in the job's `env_file`, or in the unit",
                code=ErrorCode.UNSET_VARIABLE,
            )
        return environ[variable[1]]

    return VARIABLE.sub(value, text)


def mask(target: Target) -> str:
    """Enough of a target to recognise it by."""
    if not isinstance(target, str):
        command = target.command
        words = command.split() if isinstance(command, str) else command
        program = words[0] if words and re.fullmatch(r"[\w./~-]+", words[0]) else HIDDEN
        return f"command {os.path.basename(program)}"
    if VARIABLE.fullmatch(target):
        return target
    scheme = _scheme(target)
    if scheme not in _WEB_SCHEMES:
        # Apprise keeps tokens where other URLs have their host.
        return f"{scheme}://{HIDDEN}" if scheme else HIDDEN
    # A password may hold a slash, which would make the user look like the host.
    host = None if "@" in target else re.match(r"\w+://([\w.-]+)(?::[0-9]{1,5})?(?:[/?#]|\Z)", target)
    if not host:
        return f"{scheme}://{HIDDEN}"
    # Some services give each customer a secret subdomain.
    labels = host[1].split(".")
    if len(labels) > 2 and not labels[-1].isdigit():
        labels = [HIDDEN, *labels[-2:]]
    return f"{scheme}://{'.'.join(labels)}/{HIDDEN}"


def mask_urls(text: str) -> str:
    """Any text, with all that follows the scheme of each URL in it hidden."""
    return re.sub(r"://(?!(?:[\w.*-]+/)?\*\*\*|…)\S+", f"://{HIDDEN}", text)


def _scheme(url: str) -> str | None:
    match = _SCHEME.match(url)
    return match[1].lower() if match else None


def _checked_scheme(url: str) -> str | None:
    """None where a variable stands for the scheme, so that only sending can tell."""
    if not url.isprintable():
        raise Invalid(
            f"{mask(url)} holds a line break or an invisible character", "type it again on one line"
        )
    if "${" in VARIABLE.sub("", url):
        raise Invalid(f"{mask(url)} has a malformed variable", "write it as ${NAME}")
    if scheme := _scheme(url):
        return scheme
    if VARIABLE.search(url.partition("://")[0]):
        return None
    raise Invalid(
        "the target is not a URL",
        "write https://… or ${VARIABLE}; under `notify`, also an Apprise URL or {command: …}",
    )


def _check_web_address(url: str) -> None:
    from urllib.parse import urlsplit

    try:
        parts = urlsplit(VARIABLE.sub("1", url))
        usable = bool(parts.hostname) and parts.port != 0 and " " not in url
    except ValueError:
        usable = False
    if not usable:
        raise Invalid(
            f"{mask(url)} is not a valid web address",
            "check its host and port, and percent-encode spaces and the symbols in a password",
        )


@lru_cache(maxsize=1024)
def _check_with_apprise(url: str, scheme: str) -> None:
    import logging

    try:
        import apprise
    except ImportError:
        raise missing_extra("notify", f"the target {mask(url)}") from None

    if scheme not in apprise.plugins.N_MGR:
        raise Invalid(f"Apprise knows no service called {scheme!r}", "check the spelling of the URL's scheme")
    if VARIABLE.search(url):
        return
    logger = logging.getLogger("apprise")  # its log messages quote the token
    was_disabled, logger.disabled = logger.disabled, True
    try:
        accepted = apprise.Apprise.instantiate(url) is not None
    except Exception:  # each service has a parser of its own, which may raise anything
        accepted = False
    finally:
        logger.disabled = was_disabled
    if not accepted:
        raise Invalid(f"Apprise does not accept {mask(url)}", f"compare it with Apprise's page on {scheme}")
