# Sourced by the other scripts. `ensure [EXTRA]` installs this checkout into .venv and puts it on PATH.

cd "$(dirname "$0")/.." || exit

ensure() {
    stamp=".venv/installed-${1:-core}"
    if ! cmp -s pyproject.toml "$stamp"; then
        echo "Installing recur into .venv" >&2
        [ -x .venv/bin/pip ] || "${PYTHON:-python3}" -m venv .venv
        .venv/bin/pip install --quiet --disable-pip-version-check --no-compile --editable ".${1:+[$1]}"
        .venv/bin/python -m compileall -qq -j 0 .venv/lib || true # on every core; pip too ignores failures
        cp pyproject.toml "$stamp"
    fi
    PATH="$PWD/.venv/bin:$PATH"
}
