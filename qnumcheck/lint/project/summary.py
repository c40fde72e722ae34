"""What one file tells its project: its switches, its products, and which function calls which."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from qnumcheck.core.errors import Error
from qnumcheck.core.files import read_text
from qnumcheck.lint.analysis.derivatives import edges
from qnumcheck.lint.analysis.products import quantum_product_library, takes_default_precision
from qnumcheck.lint.analysis.switches import switch, switches_in_text
from qnumcheck.lint.reading.facts import PRODUCTS_IN, TORCH_DTYPE
from qnumcheck.lint.reading.module import Module
from qnumcheck.lint.reading.notebooks import Notebook
from qnumcheck.lint.reading.operations import PRODUCTS
from qnumcheck.lint.reading.scopes import Scope

_HIGHEST_ORDER = 2
# Files in a project's top folder that set the environment of its programs.
_ENVIRONMENT_FILES = (
    *(".env", ".envrc", "Dockerfile", "Makefile", "environment.yml", "pixi.toml"),
    *("pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini", "*.sh"),
)

# The ``ProjectFacts`` that hold, and each function's callees with the derivatives added.
FileSummary = tuple[list[str], dict[str, dict[str, int]]]


def summarise(module: Module, scopes: Iterable[Scope]) -> FileSummary:
    facts = {TORCH_DTYPE} if module.outline.sets_default_dtype else set()
    calls: dict[str, dict[str, int]] = {}
    if isinstance(module.source, Notebook):
        magics = re.findall(r'(?:"|\\n)%(?:set_)?env +(\w+[ =]+\w+)', module.source.text)
        facts |= switches_in_text("\n".join(magics))
    for scope in scopes:
        facts.update(_facts(scope))
        for caller, callee, derivatives in edges(scope):
            known = calls.setdefault(caller, {})
            known[callee] = max(derivatives, known.get(callee, 0))
    return sorted(facts), calls


def _facts(scope: Scope) -> Iterator[str]:
    for term in scope.terms:
        if term.op in PRODUCTS:
            if takes_default_precision(term) and (library := quantum_product_library(term)):
                yield PRODUCTS_IN + library
        elif term.op in ("call", "stored", "assign", "import"):
            setting = switch(term)
            if setting and setting.is_on and setting.library == "jax":
                yield setting.name


def environment_switches(root: Path | None) -> set[str]:
    found: set[str] = set()
    for pattern in _ENVIRONMENT_FILES:
        for path in root.glob(pattern) if root else ():
            with suppress(OSError, Error):
                found |= switches_in_text(read_text(path) if path.is_file() else "")
    return found


def combined(summaries: Iterable[FileSummary]) -> dict[str, int]:
    """Return the answers of ``ProjectFacts``, following calls outward from each transform."""
    answers: dict[str, int] = {}
    calls: dict[str, list[tuple[str, int]]] = {}
    for facts, edges_of_file in summaries:
        answers |= dict.fromkeys(facts, 1)
        for caller, callees in edges_of_file.items():
            calls.setdefault(caller, []).extend(callees.items())
    pending = [call for callees in calls.values() for call in callees if call[1]]
    while pending:
        function, order = pending.pop()
        order = min(order, _HIGHEST_ORDER)
        if order > answers.get(function, 0):
            answers[function] = order
            pending += [(callee, order + more) for callee, more in calls.get(function, ())]
    return answers
