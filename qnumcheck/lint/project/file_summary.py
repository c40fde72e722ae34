"""What one file tells its project: the switches it sets, and the functions it differentiates."""

import re
from collections.abc import Iterator
from typing import TypedDict

from qnumcheck.lint.analysis.derivatives import Edge, roots
from qnumcheck.lint.analysis.products import quantum_product_library, takes_default_precision
from qnumcheck.lint.analysis.switches import MATMUL_WORDS, X64_WORDS, switch, switches_in_text
from qnumcheck.lint.reading.module import Module, ProjectFacts
from qnumcheck.lint.reading.notebooks import Notebook
from qnumcheck.lint.reading.operations import ALIASES, PRODUCTS, TRANSFORMS
from qnumcheck.lint.reading.outline import Needs
from qnumcheck.lint.reading.parsing import guarded, screen
from qnumcheck.lint.reading.scopes import Scope
from qnumcheck.lint.reading.sources import Source

# Enough to see the function that a factory returns, or that a training loop is handed.
HELPER_DEPTH = 1

_SWITCH_WORDS = f"{X64_WORDS} {MATMUL_WORDS}".split()
_DERIVATIVE_WORDS = [*TRANSFORMS, "backward"]
_NEEDS = [(frozenset(_SWITCH_WORDS + _DERIVATIVE_WORDS),)]
_PRODUCT_NEEDS = [(frozenset(PRODUCTS), frozenset({"jax", "torch"}))]
_SPELLINGS = [
    word.encode()
    for word in (
        *_SWITCH_WORDS,
        *_DERIVATIVE_WORDS,
        *(alias for alias, op in ALIASES.items() if op in TRANSFORMS),
    )
]
# In a notebook a word may follow an escaped newline or tab. A pattern that starts with plain
# letters is searched for many times faster, so what precedes the word is tested after it.
_WORDS = [
    re.compile(rb"%b(?:(?<!\w%b)|(?<=\\[nt]%b))\b" % (word, word, word)) for word in _SPELLINGS
]
# A comment, or an example in a docstring.
_PROSE = re.compile(rb"[ \t]*(?:>>>|#)[^\r'\"]*$")


class FileSummary(TypedDict):
    """Plain data, so that it can be cached."""

    switches: list[str]
    lowers_precision: bool
    roots: list[Edge]


def nothing() -> FileSummary:
    return FileSummary(switches=[], lowers_precision=False, roots=[])


def may_have_facts(content: bytes) -> bool:
    """Tell from the bytes alone whether a file is worth parsing for a summary."""
    if b"\0" in content:  # UTF-16 or UTF-32, in which the words have other bytes.
        return True
    return any(
        not _PROSE.match(content, content.rfind(b"\n", 0, found.start()) + 1, found.end())
        for word in _WORDS
        for found in word.finditer(content)
    )


def summarise(source: Source, package: str) -> FileSummary:
    def analysis() -> FileSummary:
        found = nothing()
        if isinstance(source, Notebook):
            magics = re.findall(r'(?:"|\\n)%(?:set_)?env +(\w+[ =]+\w+)', source.text)
            found["switches"] += switches_in_text("\n".join(magics))
        for scope in _scopes(source, package, _NEEDS, ProjectFacts()):
            found["roots"] += sorted(roots(scope))
            for setting in filter(None, map(switch, scope.terms)):
                found["lowers_precision"] |= setting.is_lowered
                if setting.is_on and setting.library == "jax":
                    found["switches"].append(setting.name)
        return found

    return guarded(source, analysis)


def quantum_products(source: Source, package: str, x64: bool) -> list[str]:
    """Return the libraries in which a file multiplies gates or states at the default precision."""

    def analysis() -> list[str]:
        libraries = {
            quantum_product_library(term)
            for scope in _scopes(source, package, _PRODUCT_NEEDS, ProjectFacts(x64=x64))
            for term in scope.terms
            if term.op in PRODUCTS and takes_default_precision(term)
        }
        return sorted(libraries - {""})

    return guarded(source, analysis)


def _scopes(source: Source, package: str, needs: Needs, facts: ProjectFacts) -> Iterator[Scope]:
    if outline := screen(source, needs):
        yield from Module(source.code, outline, package, facts, HELPER_DEPTH).scopes(needs)
