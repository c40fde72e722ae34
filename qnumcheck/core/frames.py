"""Which frames of a call stack are the user's own code."""

import os
import sysconfig
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePath

_QNUMCHECK = f"{Path(__file__).parents[1]}{os.sep}"
_PYTHON = (*(sysconfig.get_path(name) + os.sep for name in ("stdlib", "scripts")), "<frozen ")


@dataclass(frozen=True)
class Frame:
    """A line of source code, and the function that holds it."""

    file: str
    line: int
    function: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@cache
def _is_installed(file: str) -> bool:
    """Tell whether a file belongs to an installed package."""
    return not {"site-packages", "dist-packages"}.isdisjoint(PurePath(file).parts)


@cache
def is_user_file(file: str) -> bool:
    """Tell whether a file is outside Python, its installed packages and qnumcheck."""
    return not (_is_installed(file) or file.startswith((_QNUMCHECK, *_PYTHON)))


def innermost(frames: Iterable[Frame]) -> Frame | None:
    """Return the first frame of the user's; failing that, the first of a library built on JAX."""
    library = None
    for frame in frames:
        if is_user_file(frame.file):
            return frame
        if library is None and _is_installed(frame.file) and not frame.file.startswith(_QNUMCHECK):
            library = frame
    return library
