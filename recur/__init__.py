"""A scheduler that accounts for every slot: it ran once, or recur says why not."""

TYPE_CHECKING = False  # every recur process runs this file, so it imports nothing

if TYPE_CHECKING:
    from recur.api import Recur as Recur
    from recur.process.child.context import RunContext as RunContext
else:

    def __getattr__(name):
        from importlib import import_module

        homes = {"Recur": "recur.api", "RunContext": "recur.process.child.context"}
        if name not in homes:
            raise AttributeError(f"module 'recur' has no attribute {name!r}")
        return getattr(import_module(homes[name]), name)
