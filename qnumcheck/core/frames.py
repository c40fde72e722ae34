"""Which frames of a call stack are the user's own code."""

import os
import sys
import sysconfig
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path, PurePath
from types import CodeType

_QNUMCHECK = f"{Path(__file__).parents[1]}{os.sep}"
_PYTHON = (*(sysconfig.get_path(name) + os.sep for name in ("stdlib", "scripts")), "<frozen ")


@dataclass(frozen=True)
class Frame:
    """A place in source code, and the function that holds it.

    The expression runs from ``column`` of ``line`` to ``end_column`` of ``end_line``, where that
    is known. As in ``ast``, columns count UTF-8 bytes from 0.
    """

    file: str
    line: int
    function: str
    end_line: int | None = None
    column: int | None = None
    end_column: int | None = None

    def __str__(self) -> str:
        return place(self.file, self.line)


def place(file: str, line: int | None) -> str:
    """Return ``file:line``, or for a notebook the cell and the line."""
    return f"{cell}, line {line}" if (cell := cell_of(file)) else f"{file}:{line}"


def cell_of(file: str) -> str | None:
    """Return the name of the cell that IPython compiled under a file's name, if it did."""
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    cell = shell and shell.compile.format_code_name(file)
    return f"cell {cell[1]}" if cell else None


def frame_at(code: CodeType, offset: int) -> Frame:
    """Return the place of the instruction at an offset in bytes, such as ``f_lasti``."""
    # Code objects from different files can be equal.
    return _frame_at(code, code.co_filename, offset)


@lru_cache(maxsize=1 << 14)
def _frame_at(code: CodeType, file: str, offset: int) -> Frame:
    line, *span = next(islice(code.co_positions(), max(offset, 0) // 2, None))
    return Frame(file, line or code.co_firstlineno, code.co_qualname, *span)


@cache
def is_installed(file: str) -> bool:
    """Tell whether a file belongs to an installed package."""
    return not {"site-packages", "dist-packages"}.isdisjoint(PurePath(file).parts)


@cache
def is_user_file(file: str) -> bool:
    """Tell whether a file is outside Python, its installed packages and qnumcheck."""
    return not (is_installed(file) or file.startswith((_QNUMCHECK, *_PYTHON)))


def innermost(frames: Iterable[Frame]) -> Frame | None:
    """Return the first frame of the user's; failing that, the first of a library built on JAX."""
    library = None
    for frame in frames:
        if is_user_file(frame.file):
            return frame
        if library is None and is_installed(frame.file) and not frame.file.startswith(_QNUMCHECK):
            library = frame
    return library
