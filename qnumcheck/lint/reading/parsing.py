"""Opening a file for analysis, safely: what would crash a parser is refused with one line."""

from __future__ import annotations

import io
import re
import sys
import threading
import tokenize
from collections.abc import Callable
from typing import TypeVar

from qnumcheck.lint.reading import cst
from qnumcheck.lint.reading.outline import MAX_DEPTH, Outline, TooDeepError, outline, uncut
from qnumcheck.lint.reading.sources import Source

T = TypeVar("T")

# libcst takes about 8 frames and 10 kB of stack for each level of a tree of MAX_DEPTH.
_FRAMES = 15 * MAX_DEPTH
_STACK_BYTES = 128 << 20
_DEEP = "qnumcheck analysis"
# libcst needs about 500 bytes of memory for each character that it parses at once.
_LONGEST_UNCUT = 1_000_000
_DEEPEST_BRACKETS = 100
_FIELD = re.compile(r"{[^}\n]*")


def outline_of(source: Source) -> Outline:
    """Return the outline of a file, or raise ``InputError``."""
    try:
        return outline(source.code)
    except SyntaxError as error:
        # libcst knows newer syntax than the running Python may.
        if _libcst_can_parse(source.code):
            return uncut(source.code)
        raise source.error(f"syntax error: {error.msg}", error.lineno, error.offset) from None
    except (TooDeepError, RecursionError, MemoryError):
        cause = f"is nested more than {MAX_DEPTH} levels deep, or is too large to parse"
        raise source.error(cause, None) from None
    except ValueError as error:
        raise source.error(f"cannot be parsed: {error}", None) from None


def tree_of(code: str, source: Source) -> cst.Module:
    """Parse a piece of a file with libcst, or raise ``InputError``."""
    try:
        return cst.parse_module(code + "\n")
    except (cst.ParserSyntaxError, cst.CSTValidationError, cst.CSTLogicError) as error:
        cause = str(getattr(error, "message", error)).partition("\n")[0]
        raise source.error(f"libcst cannot parse it: {cause}", None) from None


def on_deep_stack(analysis: Callable[[], T]) -> T:
    """Run an analysis on a stack that is deep enough for the deepest tree that is accepted."""
    if threading.current_thread().name == _DEEP:
        return analysis()
    results: list[T] = []
    errors: list[BaseException] = []

    def work() -> None:
        try:
            results.append(analysis())
        except BaseException as error:
            errors.append(error)

    frames = sys.getrecursionlimit()
    stack = threading.stack_size(_STACK_BYTES)
    sys.setrecursionlimit(max(frames, _FRAMES))
    try:
        thread = threading.Thread(target=work, name=_DEEP, daemon=True)
        thread.start()
        thread.join()
        if errors:
            raise errors.pop()
        return results[0]
    finally:
        threading.stack_size(stack)
        sys.setrecursionlimit(frames)


def _libcst_can_parse(code: str) -> bool:
    try:
        if len(code) > _LONGEST_UNCUT or not _is_shallow(code):
            return False
        with cst.lean(False):
            cst.parse_module(code + "\n")
    except (SyntaxError, ValueError, tokenize.TokenError, cst.ParserSyntaxError, cst.CSTLogicError):
        return False
    return True


def _is_shallow(code: str) -> bool:
    """Bound the depth of a tree by its tokens, since libcst's parser has no limit of its own."""
    runs = [0]  # For each open bracket, the tokens since its last comma.
    branches = indents = 0
    for token in tokenize.generate_tokens(io.StringIO(code).readline):
        if token.type == tokenize.OP and token.string in "([{":
            runs.append(0)
        elif token.type == tokenize.OP and token.string in ")]}" and len(runs) > 1:
            runs.pop()
        elif token.type == tokenize.NEWLINE or token.string == ",":
            runs[-1] = 0
        runs[-1] += 1
        branches += token.string == "elif"
        indents += (token.type == tokenize.INDENT) - (token.type == tokenize.DEDENT)
        # The expressions of a t-string, and before Python 3.12 of an f-string, hide in one token.
        if token.type == tokenize.STRING:
            runs[-1] += max(map(len, _FIELD.findall(token.string)), default=0) // 2
        if len(runs) + indents > _DEEPEST_BRACKETS or sum(runs) + branches > MAX_DEPTH:
            return False
    return True
