"""From a blamed line to formulas, seen through temporaries and the user's own small helpers."""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from qnumcheck.repairs.formulas.terms import (
    PRODUCTS,
    REDUCTIONS,
    Formula,
    Variable,
    arithmetic,
    atoms,
    number,
    operands,
    size,
)
from qnumcheck.repairs.formulas.values import FUNCTIONS
from qnumcheck.repairs.source.names import assigned, function_called, names_in, stored_names
from qnumcheck.repairs.source.patch import SourceFile

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_ALIASES = {
    "power": "**", "pow": "**", "absolute": "abs", "fabs": "abs", "conjugate": "conj",
    "expit": "sigmoid", "amax": "max", "average": "mean",
    "matmul": "@", "matrix_exp": "expm", "inner": "dot",
    "add": "+", "subtract": "-", "sub": "-", "multiply": "*", "mul": "*", "divide": "/", "div": "/",
    "true_divide": "/", "negative": "neg",
    **{f"a{x}": f"arc{x}" for x in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
}  # fmt: skip
_OF_MATRICES = (*PRODUCTS, "expm", "sqrtm", "trace", "det", "eigvalsh", "eigvals")
_OPERANDS = dict.fromkeys((*FUNCTIONS, *REDUCTIONS[:5], *_OF_MATRICES, "square"), 1)
_OPERANDS |= dict.fromkeys(("+", "-", "*", "/", "**", *PRODUCTS), 2)
_OPERANDS |= dict.fromkeys(("hypot", "arctan2", "logaddexp", "xlogy"), 2) | {"where": 3}
_OPTIONS = {"axis": "axis", "dim": "axis", "keepdims": "keepdims", "keepdim": "keepdims"}
_CLIPS = ("clip", "clamp", "clamp_min", "maximum", "minimum")
# How people put back the axis that a reduction has removed.
_NEW_AXIS = r"\((:|\.\.\.), (None|\w+\.newaxis)\)"
_INNER = r"'(\w), ?\1( ?->)?'"
# A clip to these only undoes rounding. Any other is part of the function.
_BOUND = r"(\w+=)?(None|-?[01](\.0)?)"
_MOST_SIZE, _MOST_DEPTH = 80, 3


@dataclass(frozen=True)
class _Place:
    """Where code is read: after ``when`` earlier statements, or in a helper with some ``names``."""

    when: int
    names: Mapping[str, Formula] = field(default_factory=dict)
    depth: int = 0
    is_foreign: bool = False


class Expression:
    """A whole expression of the source, as a formula. ``node`` may be such as ``x /= y``.

    With ``entrywise``, operations on matrices are not looked into.
    """

    def __init__(self, file: SourceFile, node: ast.expr | ast.AugAssign, entrywise: bool) -> None:
        self.file, self.node, self._entrywise = file, node, entrywise
        around = file.ancestors(node)
        self.statement = next(x for x in around if isinstance(x, ast.stmt))
        self.scope = next(x for x in around if isinstance(x, _SCOPES))
        inside = around[: around.index(self.statement)]
        #: Whether the expression runs exactly once each time that its statement does.
        self.is_direct = isinstance(
            self.statement, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Return | ast.Expr
        ) and not any(
            isinstance(x, (ast.Lambda, ast.IfExp, ast.BoolOp, *_COMPREHENSIONS)) for x in inside
        )
        #: How the user writes a formula: by a temporary's name, or else as it stands.
        self.written: dict[Formula, str] = {}
        #: How the user names each function, and the namespaces that those come from.
        self.callees: dict[str, str] = {}
        self.methods: set[str] = set()
        self.namespaces = [x.arg for x in self.scope.args.args if x.arg == "xp"]
        #: The statements that were seen through, by the name that they bind.
        self.temporaries: dict[str, set[ast.stmt]] = {}
        self.variables: dict[str, Variable] = {}
        #: The nodes that became atoms.
        self.opaque: list[ast.expr] = []
        self._earlier = self._statements_before() if self.is_direct else []
        whole = (
            ast.BinOp(node.target, node.op, node.value) if isinstance(node, ast.AugAssign) else node
        )
        self.formula = self._read(whole, _Place(len(self._earlier)))

    def _statements_before(self) -> list[ast.stmt]:
        """Return what surely ran before, back to the start of the function or of a loop."""
        found: list[ast.stmt] = []
        for node in self.file.ancestors(self.statement):
            parent = self.file.parents[node]
            for block in (getattr(parent, "body", []), getattr(parent, "orelse", [])):
                found[:0] = block[: block.index(node)] if node in block else []
            if not isinstance(parent, ast.If | ast.With):
                break
        return found

    def _read(self, node: ast.expr, place: _Place) -> Formula:
        def read(inner: ast.expr) -> Formula:
            return self._read(inner, place)

        is_hidden = self._entrywise and isinstance(getattr(node, "op", None), ast.MatMult)
        formula = None if is_hidden else arithmetic(node, read)
        match node:
            case ast.Name(name):
                known = place.names.get(name) or self._temporary(name, place.when)
                return known or self._atom(node, place)
            case ast.Call() if not any(isinstance(x, ast.Starred) for x in node.args):
                formula = self._call(node, place) or self._inlined(node, place)
            case ast.Attribute(value, "real" | "imag" as part):
                formula = (part, read(value))
            case ast.Attribute(value, "T") if not self._entrywise:
                formula = ("T", read(value))
            case ast.Subscript(value, ast.Constant(0)) if not self._entrywise:
                formula = ("first", read(value))
            case ast.Subscript(value, index) if re.fullmatch(_NEW_AXIS, ast.unparse(index)):
                match read(value):
                    case (reduction, x, ("options", (("axis", 1 | -1) as axis,))):
                        formula = (reduction, x, ("options", (axis, ("keepdims", True))))
            case ast.Subscript(value, index) if not (self._entrywise or place.depth):
                if not names_in(index) and (inner := read(value))[0] == "exp":
                    formula = ("index", inner, ("options", ("", f"[{ast.unparse(index)}]")))
        if formula is None:
            return self._atom(node, place)
        is_plain = hasattr(node, "lineno") and node.lineno == node.end_lineno and not place.depth
        if is_plain and not names_in(node) & stored_names(self._earlier[place.when :]):
            self.written.setdefault(formula, self.file.text(node))
        return formula

    def _atom(self, node: ast.expr, place: _Place) -> Formula:
        """Raises ``LookupError`` for a helper's code that cannot be written outside it."""
        text, names = ast.unparse(node), names_in(node)
        if not place.depth:
            self.opaque.append(node)
            is_plain = hasattr(node, "lineno") and node.lineno == node.end_lineno
            return ("atom", self.file.text(node) if is_plain else text)
        if not (place.is_foreign or names & place.names.keys()):
            return ("atom", text)
        # A field or an entry of an argument, such as self.rate.
        if len(names) == 1 and (field := re.fullmatch(r"(\w+)([.\[][^(]*)", text)):
            owner = place.names.get(field[1], ("",))
            if owner[0] == "atom" and owner[1].isidentifier():
                return ("atom", owner[1] + field[2])
        raise LookupError

    def _temporary(self, name: str, when: int) -> Formula | None:
        for k in reversed(range(when)):
            if value := assigned(statement := self._earlier[k]).get(name):
                before = dict(self.written)
                formula, changed = self._read(value, _Place(k)), stored_names(self._earlier[k:])
                used = {x for _, text in atoms(formula) for x in names_in(ast.parse(text))}
                if not operands(formula) or used & changed or size(formula) > _MOST_SIZE:
                    self.written = before
                    return None
                if name not in stored_names(self._earlier[k + 1 :]):
                    self.written[formula] = name
                self.temporaries.setdefault(name, set()).add(statement)
                return formula
            if name in stored_names([statement]):
                break
        return None

    def _call(self, node: ast.Call, place: _Place) -> Formula | None:
        callee, arguments = node.func, list(node.args)
        spelt = callee.attr if isinstance(callee, ast.Attribute) else getattr(callee, "id", "")
        name = _ALIASES.get(spelt, spelt.lstrip("_"))
        if not self._entrywise and re.fullmatch(r"as\w*array", name) and len(arguments) == 1:
            return None if node.keywords else self._read(arguments[0], place)
        if not self._entrywise and isinstance(callee, ast.Attribute) and not node.keywords:
            if name == "item" and not arguments:
                return self._read(callee.value, place)
            if name == "einsum" and re.fullmatch(_INNER, ast.unparse(arguments[0])):
                return self._call(_dot(callee.value, arguments[1:]), place)
        if not self._entrywise and name in _CLIPS and not place.depth:
            return self._clipped(node, place)
        if name not in _OPERANDS and re.search("sqrt|root", name):
            name = "sqrtm"  # A guess at the user's own, which the trials test.
        if name not in _OPERANDS or (self._entrywise and name in _OF_MATRICES):
            return None
        is_method = isinstance(callee, ast.Attribute) and (
            len(arguments) < _OPERANDS[name]
            or (name in REDUCTIONS and not names_in(arguments[0]) and name != "norm")
        )
        if isinstance(callee, ast.Attribute) and is_method:
            arguments.insert(0, callee.value)
        options = [(x.arg, x.value) for x in node.keywords]
        is_builtin = ast.unparse(callee) in ("max", "sum")
        if name in REDUCTIONS[:4] and len(arguments) == 2 and not is_builtin:
            options.insert(0, ("axis", arguments.pop()))
        if len(arguments) != _OPERANDS[name] or (options and name not in REDUCTIONS):
            return None
        if is_method and ".at[" in ast.unparse(callee):
            return None
        try:
            last = [self._options(options, place)] if name in REDUCTIONS else []
            hash(tuple(last))
        except (KeyError, TypeError, ValueError):
            return None
        if is_method:
            self.methods.add(name)
        elif not (place.is_foreign or names_in(callee) & place.names.keys()):
            self.callees.setdefault(name, ast.unparse(callee))
            if isinstance(callee, ast.Attribute) and ast.unparse(callee.value) != "self":
                self.namespaces.append(ast.unparse(callee.value).removesuffix(".linalg"))
        inner = [self._read(x, place) for x in arguments]
        return ("**", *inner, number(2)) if name == "square" else (name, *inner, *last)

    def _options(self, given: list[tuple[str | None, ast.expr]], place: _Place) -> Formula:
        def value(node: ast.expr) -> object:
            if isinstance(node, ast.Name) and not place.depth:
                return self.variables.setdefault(node.id, Variable(node.id))
            return ast.literal_eval(node)

        return ("options", tuple((_OPTIONS[key or ""], value(node)) for key, node in given))

    def _clipped(self, node: ast.Call, place: _Place) -> Formula | None:
        """Read a clip to 0 or ±1. Its options are the text before and after the operand."""
        bounds, x = [*node.args, *node.keywords], getattr(node.func, "value", None)
        if node.args and names_in(node.args[0]):
            x = bounds.pop(0)
        if x is None or not all(re.fullmatch(_BOUND, ast.unparse(each)) for each in bounds):
            return None
        (start, end), (low, high) = self.file.span(node), self.file.span(x)
        around = self.file.between(start, low), self.file.between(high, end)
        return (
            None if "\n" in "".join(around) else ("clip", self._read(x, place), ("options", around))
        )

    def _inlined(self, call: ast.Call, place: _Place) -> Formula | None:
        """Look into a helper that is only assignments and a return of plain arithmetic."""
        is_open = place.depth < _MOST_DEPTH and not place.is_foreign
        if not is_open or not (found := function_called(self.file, call.func, self.node)):
            return None
        helper, is_foreign = found
        is_nested, local = helper in self._earlier, stored_names([helper])
        if not (is_foreign or is_nested):
            used = set().union(*map(names_in, helper.body)) - local
            if used & stored_names([self.scope]):
                return None
        parameters = [x.arg for x in (*helper.args.posonlyargs, *helper.args.args)]
        defaults = zip(parameters[::-1], helper.args.defaults[::-1], strict=False)
        given = {name: x for name, x in defaults if not names_in(x)}
        owner = [ast.Name("self")] * (parameters[:1] == ["self"])
        given |= zip(parameters, [*owner, *call.args], strict=False)
        given |= {x.arg or "": x.value for x in call.keywords}
        if given.keys() != set(parameters) or helper.args.kwonlyargs or helper.args.vararg:
            return None
        names = {name: self._read(value, place) for name, value in given.items()}
        inside = replace(place, when=0, names=names, depth=place.depth + 1, is_foreign=is_foreign)
        with suppress(LookupError):
            for statement in helper.body[ast.get_docstring(helper) is not None :]:
                if isinstance(statement, ast.Return) and statement.value:
                    formula = self._read(statement.value, inside)
                    if is_nested:
                        self.temporaries[helper.name] = {helper}
                    return formula if size(formula) <= _MOST_SIZE else None
                if not (values := assigned(statement)):
                    break
                names |= {name: self._read(value, inside) for name, value in values.items()}
        return None


def _dot(namespace: ast.expr, vectors: list[ast.expr]) -> ast.Call:
    return ast.Call(ast.Attribute(namespace, "dot"), vectors, [])


def expressions_at(file: SourceFile, line: int, *, entrywise: bool) -> list[Expression]:
    """Return the expressions of a line, and then those that use what it assigns."""
    scopes = [x for x in ast.walk(file.tree) if isinstance(x, _SCOPES) and covers(x, line)]
    bodies = (x for s in scopes[:1] for x in (s.body if isinstance(s.body, list) else [s.body]))
    found = [each for node in bodies for each in _expressions(file, node, entrywise)]
    here = [x for x in found if covers(x.node, line)]
    later = (x for x in found for each in x.temporaries.values() for y in each if covers(y, line))
    return list(dict.fromkeys([*here, *later]))


def covers(node: ast.expr | ast.stmt, line: int) -> bool:
    return node.lineno <= line <= (node.end_lineno or 0)


def _expressions(file: SourceFile, node: ast.AST, entrywise: bool) -> Iterator[Expression]:
    inner: Iterable[ast.AST] = ast.iter_child_nodes(node)
    is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
    if isinstance(node, ast.expr | ast.AugAssign) and is_read and not isinstance(node, ast.Name):
        found = Expression(file, node, entrywise)
        # Only the function's own fresh array can be replaced, rather than changed in place.
        is_own = not isinstance(node, ast.AugAssign) or (
            ast.unparse(node.target) in found.temporaries
        )
        if is_own and operands(found.formula) and atoms(found.formula):
            yield found
            own = set(ast.walk(node))
            inner = (x for y in found.opaque if y in own for x in ast.iter_child_nodes(y))
    for child in inner:
        if not isinstance(child, ast.JoinedStr | ast.Assert):
            yield from _expressions(file, child, entrywise)
