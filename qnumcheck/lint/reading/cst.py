"""libcst, imported on first use: that takes longer than all the rest of a run from the cache."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from libcst import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        return globals().setdefault(name, getattr(import_module("libcst"), name))
