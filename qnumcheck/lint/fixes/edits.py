"""Writing a repair as edits to spans of the source. Each function gives ``None`` if it cannot."""

from __future__ import annotations

import re
from collections.abc import Iterator

from qnumcheck.lint.analysis.dtypes import library
from qnumcheck.lint.fixes.brackets import binding, binding_needed
from qnumcheck.lint.reading import cst
from qnumcheck.lint.reading.expressions import dotted
from qnumcheck.lint.reading.operations import library_of
from qnumcheck.lint.reading.scopes import Scope
from qnumcheck.lint.reading.sources import Edit, Fix
from qnumcheck.lint.terms import Term, parts

_COMMON = "sin cos tan sinh cosh tanh sqrt log exp pi e"
_ARRAYS = f"{_COMMON} expm1 log1p clip where real imag conj angle arctan2 logaddexp mean matmul dot"
# What each namespace offers of the functions that repairs use.
_OFFERS = {
    "math": f"{_COMMON} expm1 log1p erfc atan2",
    "cmath": _COMMON,
    "numpy": _ARRAYS,
    "numpy.linalg": "eigh eigvalsh slogdet",
    "jax.numpy": _ARRAYS,
    "jax.numpy.linalg": "eigh eigvalsh slogdet",
    "jax.lax": "sin cos expm1 log1p erfc",
    "jax.scipy.linalg": "eigh",
    "jax.scipy.special": "erfc xlogy logsumexp",
    "scipy.linalg": "eigh eigvalsh",
    "scipy.special": "erfc xlogy logsumexp",
    "torch": f"{_ARRAYS} erfc xlogy slogdet".replace(" logaddexp", ""),
    "torch.linalg": "eigh eigvalsh slogdet",
    "torch.special": "erfc expm1 log1p xlogy",
    "pennylane.math": _ARRAYS,
    "pennylane.numpy": _ARRAYS,
    "autograd.numpy": _ARRAYS,
}
_SIBLINGS = {"numpy": ("numpy", "scipy"), "scipy": ("scipy", "numpy")}


def rewrite(target: Term, template: str, like: Term | None = None, **operands: Term) -> Fix | None:
    """Replace an expression by a template such as ``"{expm1}({x})"``.

    A field is an operand, copied as it is written, or else a function, spelt in the namespace
    of the call ``like``. The operands must be written inside the target: elsewhere their names
    may mean something else.
    """
    node = target.node
    if not isinstance(node, cst.BaseExpression) or not all(
        _is_inside(operand, target) for operand in operands.values()
    ):
        return None
    if any(template.count(f"{{{name}}}") > 1 and _may_vary(x) for name, x in operands.items()):
        return None
    start, end = target.scope.syntax.span(node)
    fields = {name: _source(operand) for name, operand in operands.items()}
    for name in re.findall(r"{(\w+)}", template):
        spelt = fields.get(name) or spell(name, like or target)
        if spelt is None:
            return None
        fields[name] = spelt

    def fill(field: re.Match[str]) -> str:
        name = field[1]
        if name not in operands:
            return fields[name]
        before, after = template[: field.start()].rstrip(), template[field.end() :].lstrip()
        is_argument = before.endswith(("(", ",")) and after.startswith((")", ","))
        needed = binding_needed(before, after)
        fits = binding(operands[name].node) >= needed and "\n" not in fields[name]
        return fields[name] if is_argument or fits else f"({fields[name]})"

    text = re.sub(r"{(\w+)}", fill, template)
    if text.count("#") != _source(target).count("#"):
        return None  # A comment would be lost or doubled.
    try:
        replacement = cst.parse_expression(text)
    except cst.ParserSyntaxError:
        return None
    if binding(replacement) < binding(node) and not node.lpar and not _stands_alone(target):
        text = f"({text})"
    return (Edit(start, end, text),)


def restate(target: Term, template: str, like: Term, x: Term) -> Fix | None:
    """As ``rewrite``, but only if the template drops no cast or option around ``x``."""
    around = parts(target, enter=lambda part: part is not x and not part.source)
    if any(part is not x and (part.op in ("cast", "copy") or part.keywords) for part in around):
        return None
    return rewrite(target, template, like, x=x)


def clamp(x: Term, low: int, high: int | None, like: Term) -> Fix | None:
    """Keep an operand of the call ``like`` within bounds."""
    if (like.library or library(like)) != "math":
        return rewrite(x, f"{{clip}}({{x}}, {low}, {high})", like, x=x)
    floored = f"max({{x}}, {low})"
    return rewrite(x, floored if high is None else f"min({floored}, {high})", x=x)


def mask(x: Term, template: str, where: Term) -> Fix | None:
    """Rewrite an operand inside a ``where`` by a template that may repeat its ``{test}``."""
    test = where.args[0]
    if not (_is_inside(x, where) and _is_inside(test, where)) or _may_vary(test):
        return None
    written = _source(test)
    return None if "{" in written else rewrite(x, template.replace("{test}", written), where, x=x)


def add_argument(call: Term, argument: str) -> Fix | None:
    """Add a keyword argument to a call."""
    node = call.origin.node
    if not isinstance(node, cst.Call) or not node.args:
        return None
    last = node.args[-1]
    is_generator = isinstance(last.value, cst.GeneratorExp) and not last.value.lpar
    if is_generator or argument.partition("=")[0] in call.keywords:
        return None
    end = call.origin.scope.syntax.span(last)[1]
    return (Edit(end, end, f", {argument}"),)


def rename(call: Term, function: str) -> Fix | None:
    """Call another function of the same library, with the same one argument."""
    spelt = spell(function, call)
    is_plain = isinstance(call.node, cst.Call) and len(call.node.args) == 1
    if not (spelt and is_plain and call.callee and call.callee.op == "global"):
        return None
    return (Edit(*call.scope.syntax.span(call.callee.node), spelt),)


def run_first(anywhere: Term, statement: str, before_imports: bool = False) -> Fix | None:
    """Add a statement to a module, after its leading imports or before the first that is JAX's."""
    top = anywhere.scope.module.top
    last = None
    for line in top.syntax.tree.body:
        first = line.body[0] if isinstance(line, cst.SimpleStatementLine) else None
        if isinstance(first, cst.Import | cst.ImportFrom):
            if before_imports and re.search(r"\bjax\b", top.syntax.tree.code_for_node(first)):
                start = (top.syntax.span(line)[0][0], 0)
                return (Edit(start, start, statement + "\n"),)
            last = line
        elif last:
            break
    if last is None or before_imports:
        return None
    number = top.syntax.span(last)[1][0]
    end = (number, len(top.module.lines[number - 1]))
    return (Edit(end, end, "\n" + statement),)


def move_first(statement: Term, before_imports: bool) -> Fix | None:
    """Move a one-line statement of the module's top level up among its imports."""
    (first, column), (last, _) = statement.scope.syntax.span(statement.node)
    line = statement.scope.module.lines[first - 1]
    if statement.scope.parent or column or first != last or ";" in line:
        return None
    text = f"import os\n{line}" if before_imports else line
    added = run_first(statement, text, before_imports)
    return added and (*added, Edit((first, 0), (first + 1, 0), ""))


def spell(function: str, like: Term) -> str | None:
    """Return how the code can name a function of the library that a term uses."""
    callee = like.origin.callee
    if callee and callee.op == "global" and isinstance(callee.node, cst.Attribute):
        namespace, written = callee.text.rpartition(".")[0], dotted(callee.node.value)
        visible = like.origin.scope is like.scope or _means(like.scope, written, namespace)
        if written and visible and function in _OFFERS.get(namespace, "").split():
            return f"{written}.{function}"
    owner = like.library if like.library not in ("", "python") else library(like)
    paths = [
        f"{namespace}.{function}"
        for sibling in _SIBLINGS.get(owner, (owner,))
        for namespace, offers in _OFFERS.items()
        if library_of(namespace) == sibling and function in offers.split()
    ]
    for path in paths:
        for name, imported in _imports(like.scope):
            # ``import scipy`` alone does load ``scipy.special`` on demand; ``import jax`` does not.
            lazy = imported == "jax" and ".scipy." in path
            if f"{path}.".startswith(f"{imported}.") and not lazy:
                return name + path.removeprefix(imported)
    return None


def _means(scope: Scope, written: str, path: str) -> bool:
    head, dot, rest = written.partition(".")
    value = scope.lookup(head)
    return value is not None and f"{value.text}{dot}{rest}" == path


def _imports(scope: Scope) -> Iterator[tuple[str, str]]:
    """Yield the visible names of imports with their paths, the most specific first."""
    found = {}
    outer: Scope | None = scope
    while outer:
        for name in outer.variables:
            value = scope.lookup(name)
            if value and value.op == "global" and "." not in name:
                found[name] = value.text
        outer = outer.parent
    yield from sorted(found.items(), key=lambda item: -len(item[1]))


def _is_inside(operand: Term, target: Term) -> bool:
    syntax = target.scope.syntax
    if operand.scope is not target.scope or not isinstance(operand.node, cst.BaseExpression):
        return False
    (start, end), (low, high) = syntax.span(operand.node), syntax.span(target.node)
    is_implied = operand.node is target.node and operand is not target
    return low <= start and end <= high and not is_implied


def _may_vary(operand: Term) -> bool:
    """Tell whether an expression may give another value, or act again, if it is written twice."""
    written = (part for part in parts(operand, lambda part: not part.source) if not part.source)
    return ":=" in _source(operand) or any(part.op in ("call", "random") for part in written)


def _source(term: Term) -> str:
    text = term.scope.text_of(term.node)
    is_bracketed = isinstance(term.node, cst.NamedExpr | cst.Yield) and not text.startswith("(")
    return f"({text})" if is_bracketed else text


def _stands_alone(term: Term) -> bool:
    """Tell whether an expression is a whole value or argument, and not an operand."""
    (first, start), (last, end) = term.scope.syntax.span(term.node)
    lines = term.scope.module.lines
    opens = re.search(r"(?:[=(,\[]|\breturn) *$", lines[first - 1][:start])
    closes = re.match(r" *[),\]]", lines[last - 1][end:])
    statement = re.fullmatch(r" *(?:return|[\w.]+ =) ", lines[first - 1][:start])
    is_whole_line = statement and not lines[last - 1][end:].partition("#")[0].strip()
    return bool((opens and closes) or is_whole_line)
