"""Opening a file for analysis, safely: what would crash a parser is refused with one line."""

import gc
import io
import re
import sys
import threading
import tokenize
from collections.abc import Callable, Collection
from concurrent.futures import Future
from typing import TypeVar

import libcst as cst

from qnumcheck.core.errors import InputError
from qnumcheck.lint.reading.outline import Needs, Outline, outline, unscreened
from qnumcheck.lint.reading.sources import Source
from qnumcheck.lint.reading.words import MAX_DEPTH

T = TypeVar("T")

# libcst takes about 8 frames and 10 kB of stack for each level of a tree of MAX_DEPTH.
_FRAMES = 15 * MAX_DEPTH
_STACK_BYTES = 128 << 20
# libcst needs about 500 bytes of memory for each character that it parses at once.
_LONGEST_UNSCREENED = 1_000_000
_DEEPEST_BRACKETS = 100
_FIELD = re.compile(r"{[^}\n]*")


def screen(source: Source, needs: Needs, differentiated: Collection[str] = ()) -> Outline | None:
    """Return the outline of a file, unless it can meet none of these needs."""
    try:
        return outline(source.code, needs, differentiated)
    except SyntaxError as error:
        # libcst knows newer syntax than the running Python may.
        if _libcst_can_parse(source.code):
            return unscreened(source.code)
        raise source.error(f"syntax error: {error.msg}", error.lineno, error.offset) from None
    except ValueError as error:
        raise source.error(f"cannot be parsed: {error}", None) from None


def guarded(source: Source, analysis: Callable[[], T]) -> T:
    """Run an analysis on a stack that is deep enough, and turn its failure into an InputError."""
    outcome: Future[T] = Future()

    def work() -> None:
        try:
            outcome.set_result(analysis())
        except BaseException as error:
            outcome.set_exception(error)

    frames, collects = sys.getrecursionlimit(), gc.isenabled()
    stack = threading.stack_size(_STACK_BYTES)
    sys.setrecursionlimit(max(frames, _FRAMES))
    gc.disable()  # Syntax trees are many small objects, all alive until the file is done.
    try:
        thread = threading.Thread(target=work, daemon=True)
        thread.start()
        thread.join()
        return outcome.result()
    except (RecursionError, MemoryError):
        cause = f"is nested more than {MAX_DEPTH} levels deep, or is too large to parse"
        raise source.error(cause, None) from None
    except (cst.ParserSyntaxError, cst.CSTValidationError, cst.CSTLogicError) as error:
        cause = str(getattr(error, "message", error)).partition("\n")[0]
        raise source.error(f"libcst cannot parse it: {cause}", None) from None
    except InputError:
        raise
    except Exception as error:
        # One file that trips the analysis must neither pass nor end the run for all the others.
        raise source.error(f"internal error in the linter: {error!r:.100}", None) from error
    finally:
        threading.stack_size(stack)
        sys.setrecursionlimit(frames)
        if collects:
            gc.enable()


def _libcst_can_parse(code: str) -> bool:
    try:
        if len(code) > _LONGEST_UNSCREENED or not _is_shallow(code):
            return False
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
