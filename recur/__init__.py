"""A scheduler that accounts for every slot: it ran once, or recur says why not."""

TYPE_CHECKING = False  # every recur process runs this file, so it imports nothing

if TYPE_CHECKING:
    from recur.api import Recur as Recur
else:

    def __getattr__(name):
        if name != "Recur":
            raise AttributeError(f"module 'recur' has no attribute {name!r}")
        from recur.api import Recur

        return Recur
