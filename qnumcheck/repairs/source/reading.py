"""From a blamed line to formulas, seen through temporaries and the file's own small helpers."""

import ast
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from qnumcheck.repairs.formulas.terms import (
    REDUCTIONS,
    Formula,
    arithmetic,
    atoms,
    number,
    operands,
    size,
)
from qnumcheck.repairs.formulas.values import FUNCTIONS
from qnumcheck.repairs.source.patch import SourceFile

SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_ALIASES = {
    "power": "**", "pow": "**", "absolute": "abs", "fabs": "abs", "conjugate": "conj",
    "expit": "sigmoid", "amax": "max", "matmul": "@", "matrix_exp": "expm",
    **{f"a{x}": f"arc{x}" for x in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
}  # fmt: skip
_OF_MATRICES = ("@", "vdot", "dot", "expm", "sqrtm", "trace", "det")
_OPERANDS = dict.fromkeys((*FUNCTIONS, *REDUCTIONS[:5], *_OF_MATRICES, "square"), 1)
_OPERANDS |= dict.fromkeys(("**", "@", "vdot", "dot", "hypot", "arctan2", "logaddexp", "xlogy"), 2)
_OPERANDS["where"] = 3
_MOST_SIZE = 80


class Expression:
    """A whole expression of the source, as a formula. ``node`` may be such as ``x /= y``.

    With ``entrywise``, operations on matrices are not looked into.
    """

    def __init__(self, file: SourceFile, node: ast.expr | ast.AugAssign, entrywise: bool) -> None:
        self.file, self.node, self._entrywise = file, node, entrywise
        around = file.ancestors(node)
        self.statement = next(x for x in around if isinstance(x, ast.stmt))
        self.scope = next(x for x in around if isinstance(x, SCOPES))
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
        #: The assignments that were seen through, and the nodes that became atoms.
        self.temporaries: list[ast.Assign] = []
        self.opaque: list[ast.expr] = []
        self._earlier = self._statements_before() if self.is_direct else []
        whole = (
            ast.BinOp(node.target, node.op, node.value) if isinstance(node, ast.AugAssign) else node
        )
        self.formula = self._read(whole, len(self._earlier), {})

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

    def _read(self, node: ast.expr, when: int, given: Mapping[str, Formula]) -> Formula:
        def read(inner: ast.expr) -> Formula:
            return self._read(inner, when, given)

        if isinstance(node, ast.Name):
            return given.get(node.id) or self._temporary(node.id, when) or ("atom", node.id)
        is_hidden = self._entrywise and isinstance(getattr(node, "op", None), ast.MatMult)
        formula = None if is_hidden else arithmetic(node, read)
        match node:
            case ast.Call():
                formula = self._call(node, when, given)
            case ast.Attribute(value, "real" | "imag" as part):
                formula = (part, read(value))
            case ast.Subscript(value, ast.Constant(0)) if not self._entrywise:
                formula = ("first", read(value))
        if formula is None:
            if _names(node) & given.keys():
                raise LookupError
            self.opaque.append(node)
            text = self.file.text(node)
            return ("atom", ast.unparse(node) if "\n" in text else text)
        is_plain = hasattr(node, "lineno") and node.lineno == node.end_lineno
        if is_plain and not given and not _names(node) & _stored(self._earlier[when:]):
            self.written.setdefault(formula, self.file.text(node))
        return formula

    def _temporary(self, name: str, when: int) -> Formula | None:
        for k in reversed(range(when)):
            match statement := self._earlier[k]:
                case ast.Assign([ast.Name(target)], value) if target == name:
                    before = dict(self.written)
                    formula, changed = self._read(value, k, {}), _stored(self._earlier[k:])
                    used = {x for _, text in atoms(formula) for x in _names(ast.parse(text))}
                    if not operands(formula) or used & changed or size(formula) > _MOST_SIZE:
                        self.written = before
                        return None
                    if name not in _stored(self._earlier[k + 1 :]):
                        self.written[formula] = name
                    self.temporaries.append(statement)
                    return formula
            if name in _stored([statement]):
                break
        return None

    def _call(self, node: ast.Call, when: int, given: Mapping[str, Formula]) -> Formula | None:
        callee, arguments = node.func, list(node.args)
        if any(isinstance(x, ast.Starred) for x in arguments):
            return None
        if isinstance(callee, ast.Name) and (helper := self._helper(callee.id)):
            return self._inlined(helper, node, when, given)
        spelt = callee.attr if isinstance(callee, ast.Attribute) else getattr(callee, "id", "")
        name = _ALIASES.get(spelt, spelt)
        if name not in _OPERANDS or (self._entrywise and name in _OF_MATRICES):
            return None
        is_method = isinstance(callee, ast.Attribute) and (
            len(arguments) < _OPERANDS[name]
            or (name in REDUCTIONS and not _names(arguments[0]) and name != "norm")
        )
        if isinstance(callee, ast.Attribute) and is_method:
            arguments.insert(0, callee.value)
        options = [(x.arg, x.value) for x in node.keywords]
        if name in REDUCTIONS[:4] and len(arguments) == 2:
            options.insert(0, ("axis", arguments.pop()))
        if len(arguments) != _OPERANDS[name] or (options and name not in REDUCTIONS):
            return None
        last = []
        if name in REDUCTIONS:
            keys = {"axis": "axis", "dim": "axis", "keepdims": "keepdims", "keepdim": "keepdims"}
            try:
                last = [
                    ("options", tuple((keys[k or ""], ast.literal_eval(v)) for k, v in options))
                ]
                hash(last[0])
            except (KeyError, TypeError, ValueError):
                return None
        if is_method:
            self.methods.add(name)
        else:
            self.callees.setdefault(name, ast.unparse(callee))
            if isinstance(callee, ast.Attribute):
                self.namespaces.append(ast.unparse(callee.value).removesuffix(".linalg"))
        inner = [self._read(x, when, given) for x in arguments]
        return ("**", *inner, number(2)) if name == "square" else (name, *inner, *last)

    def _helper(self, name: str) -> ast.FunctionDef | None:
        found = [x for x in self.file.tree.body if getattr(x, "name", None) == name]
        return found[-1] if found and isinstance(found[-1], ast.FunctionDef) else None

    def _inlined(
        self, helper: ast.FunctionDef, call: ast.Call, when: int, given: Mapping[str, Formula]
    ) -> Formula | None:
        """Look into a helper that is only assignments and a return of plain arithmetic."""
        if given or call.keywords or not call.args or len(call.args) != len(helper.args.args):
            return None
        pairs = zip(helper.args.args, call.args, strict=True)
        names = {parameter.arg: self._read(value, when, given) for parameter, value in pairs}
        own = _stored([self.scope])
        with suppress(LookupError):
            for statement in helper.body:
                if (_names(statement) - _stored([helper])) & own:
                    break
                match statement:
                    case ast.Assign([ast.Name(target)], value):
                        names[target] = self._read(value, 0, names)
                    case ast.Return(ast.expr() as value):
                        found = self._read(value, 0, names)
                        is_visible = not _stored([helper]).intersection(self.namespaces) - own
                        return found if is_visible and size(found) <= _MOST_SIZE else None
                    case ast.Expr(ast.Constant()):
                        continue
                    case _:
                        break
        return None


def expressions_at(file: SourceFile, line: int, *, entrywise: bool) -> list[Expression]:
    """Return the expressions of a line, and then those that use what it assigns."""
    scopes = [x for x in ast.walk(file.tree) if isinstance(x, SCOPES) and covers(x, line)]
    bodies = (x for s in scopes[:1] for x in (s.body if isinstance(s.body, list) else [s.body]))
    found = [each for node in bodies for each in _expressions(file, node, entrywise)]
    here = [x for x in found if covers(x.node, line)]
    return here + [
        x for x in found if x not in here and any(covers(y, line) for y in x.temporaries)
    ]


def covers(node: ast.expr | ast.stmt, line: int) -> bool:
    return node.lineno <= line <= (node.end_lineno or 0)


def _expressions(file: SourceFile, node: ast.AST, entrywise: bool) -> Iterator[Expression]:
    inner: Iterable[ast.AST] = ast.iter_child_nodes(node)
    is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
    if isinstance(node, ast.expr | ast.AugAssign) and is_read and not isinstance(node, ast.Name):
        is_plain = not isinstance(node, ast.AugAssign) or (
            isinstance(node.target, ast.Name) and isinstance(node.op, ast.Div)
        )
        found = Expression(file, node, entrywise) if is_plain else None
        if found and operands(found.formula) and atoms(found.formula):
            yield found
            own = set(ast.walk(node))
            inner = (x for y in found.opaque if y in own for x in ast.iter_child_nodes(y))
    for child in inner:
        if not isinstance(child, ast.JoinedStr | ast.Assert):
            yield from _expressions(file, child, entrywise)


def _names(node: ast.AST) -> set[str]:
    return {x.id for x in ast.walk(node) if isinstance(x, ast.Name)}


def _stored(statements: Iterable[ast.AST]) -> set[str]:
    """Return the names that statements bind, or whose objects they may change."""
    found = set()
    for node in (x for statement in statements for x in ast.walk(statement)):
        if isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
            found |= _names(node)
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            found |= _names(node.value.func)
        elif isinstance(node, ast.arg):
            found.add(node.arg)
    return found
