"""A new formula as edits that read like the code around them."""

import ast
import io
import tokenize
from collections import Counter
from collections.abc import Container, Iterator
from fractions import Fraction
from itertools import chain, count

from qnumcheck.lint.reading.sources import Edit
from qnumcheck.repairs.formulas.terms import (
    OPERATORS,
    REDUCTIONS,
    Formula,
    operands,
    parts,
    size,
)
from qnumcheck.repairs.source.reading import Expression
from qnumcheck.repairs.source.spelling import Speller, bound_names

_BINDING = dict.fromkeys(OPERATORS.values(), 1) | {"+": 2, "-": 2, "*": 3, "/": 3, "@": 3, "**": 5}
_SIGN, _TIGHTEST = 4, 6
_NAMES = {
    "<": "small", ">": "positive", "==": "is_zero", "where": "safe", "sqrt": "root",
    "exp": "weights", "expm": "weights", "vdot": "overlap", "max": "largest",
}  # fmt: skip
_SUBSCRIPTS = {"first": "[0]", "second": "[1]", "others": "[1:]"}
_BRANCHES = ("stable", "direct")
# With so many characters, a part that is written twice gets a name; and a branch does.
_LONG, _VERY_LONG = 12, 45


def edits_for(
    expression: Expression, formula: Formula, speller: Speller, assumption: str = ""
) -> list[Edit]:
    """Replace an expression, name what it repeats, and remove the temporaries that it drops."""
    file, node, statement = expression.file, expression.node, expression.statement
    (line, column), _ = file.span(statement)
    indent = file.lines[line - 1][:column]
    has_room = not indent.strip()
    printer = _Printer(expression, speller)
    above = [f"# This assumes that {assumption}."] * bool(assumption) + _comments(file.text(node))
    if has_room and expression.is_direct:
        above += printer.assignments(formula)
    if isinstance(node, ast.AugAssign):
        text = f"{file.text(node.target)} = {printer.text(formula)}"
    else:
        parent = file.parents[node]
        is_operand = isinstance(parent, ast.BinOp | ast.UnaryOp | ast.Attribute) or (
            isinstance(parent, ast.Subscript) and parent.value is node
        )
        (first, start), (last, end) = file.span(node)
        is_bracketed = (file.lines[first - 1][start - 1], file.lines[last - 1][end : end + 1])
        text = printer.text(formula, _TIGHTEST * (is_operand and is_bracketed != ("(", ")")))
    edits = [Edit(*file.span(node), text)]
    if above:
        if not expression.is_direct and not file.lines[node.lineno - 2].endswith("\\"):
            line, indent = node.lineno, file.lines[node.lineno - 1]
        margin = indent[: len(indent) - len(indent.lstrip())]
        edits.append(Edit((line, 0), (line, 0), "".join(f"{margin}{x}\n" for x in above)))
    return edits + list(_removals(expression, "\n".join([*above, text])))


def _removals(expression: Expression, new: str) -> Iterator[Edit]:
    def uses(node: ast.AST) -> Counter[str]:
        names = (x for x in ast.walk(node) if isinstance(x, ast.Name))
        return Counter(x.id for x in names if isinstance(x.ctx, ast.Load))

    file = expression.file
    statement, added = expression.statement, uses(ast.parse(new))
    left = uses(expression.scope) - uses(expression.node) + added
    for assignment in sorted(set(expression.temporaries), key=lambda x: -x.lineno):
        (first, start), (last, end) = file.span(assignment)
        indent, rest = file.lines[first - 1][:start], file.lines[last - 1][end:].strip()
        is_alone = not indent.strip() and rest[:1] in ("", "#")
        name = ast.unparse(assignment.targets[0])
        targets = getattr(statement, "targets", [getattr(statement, "target", None)])
        is_overwritten = (
            statement.lineno == last + 1
            and statement.col_offset == assignment.col_offset
            and any(getattr(x, "id", "") == name for x in targets)
            and not (uses(statement) - uses(expression.node) + added)[name]
        )
        if is_alone and (is_overwritten or not left[name]):
            left -= uses(assignment)
            comments = _comments(f"{file.text(assignment)} {rest}")
            yield Edit((first, 0), (last + 1, 0), "".join(f"{indent}{x}\n" for x in comments))


def _comments(code: str) -> list[str]:
    tokens = tokenize.generate_tokens(io.StringIO(f"({code}\n)").readline)
    return [token.string for token in tokens if token.type == tokenize.COMMENT]


class _Printer:
    def __init__(self, expression: Expression, speller: Speller) -> None:
        self._expression, self._speller = expression, speller
        self._written = dict(expression.written)

    def assignments(self, formula: Formula) -> list[str]:
        """Name the parts that would be written more than once."""
        uses = Counter[Formula]()

        def visit(part: Formula) -> None:
            uses[part] += 1
            if uses[part] == 1 and not self._written.get(part, "").isidentifier():
                for operand in operands(part):
                    visit(operand)

        visit(formula)
        tests = (part for part in uses if part[0] == "where")
        branches = {x: name for w in tests for x, name in zip(w[2:], _BRANCHES, strict=True)}
        branches = {x: name for x, name in branches.items() if uses[x] == 1}
        taken, lines = bound_names(self._expression.file.tree), []
        for part in sorted(dict.fromkeys(parts(formula)), key=size):
            if (uses[part] < 2 and part not in branches) or part[0] in ("number", "options"):
                continue
            text = self.text(part)
            is_long = len(text) >= (_LONG if uses[part] > 1 else _VERY_LONG)
            if (is_long or ("eye", part) in uses) and not text.isidentifier():
                stem = branches.get(part) or _name_for(part, uses)
                names = chain([stem], (f"{stem}_{k}" for k in count(2)))
                self._written[part] = name = next(x for x in names if x not in taken)
                taken.add(name)
                lines.append(f"{name} = {text}")
        return lines

    def text(self, formula: Formula, needed: int = 0) -> str:
        text = self._written.get(formula) or self._bare(formula)
        return f"({text})" if _binding(text) < needed else text

    def _bare(self, formula: Formula) -> str:
        name, inner = formula[0], operands(formula)
        is_torch = self._speller.framework == "torch"
        match formula:
            case ("atom", text):
                return str(text)
            case ("number", Fraction() as value):
                if value.denominator == 1 and abs(value) < 2**31:
                    return str(value)
                is_decimal = Fraction(str(float(value))) == value
                return str(float(value)) if is_decimal else str(value).replace("/", " / ")
            case ("number", value):
                return str(value) if value.real else f"{value.imag:g}j"
            case ("neg", x):
                return f"-{self.text(x, _SIGN)}"
            case ("**", a, b):
                base, power = self.text(a, _TIGHTEST), self.text(b, _SIGN)
                is_simple = all(
                    x.replace(".", "_").replace("_", "").isalnum() for x in (base, power)
                )
                return f"{base}**{power}" if is_simple else f"{base} ** {power}"
            case (_, a, b) if name in _BINDING:
                return f"{self.text(a, _BINDING[name])} {name} {self.text(b, _BINDING[name] + 1)}"
            case (_, x) if name in _SUBSCRIPTS:
                return self.text(x, _TIGHTEST) + _SUBSCRIPTS[name]
            case ("eye", x):
                matrix = self.text(x, _TIGHTEST)
                dtype = f", dtype={matrix}.dtype" * (self._speller.framework != "jax")
                return f"{self._speller.function('eye')}({matrix}.shape[-1]{dtype})"
        arguments = [self.text(x) for x in inner if x[0] != "options"]
        if name == "logaddexp" and is_torch and inner[0][0] == "number":
            like = f"{self._speller.function('full_like')}({arguments[1]}, {arguments[0]})"
            arguments[0] = like
        if name in REDUCTIONS:
            options = dict(formula[2][1])
            if name == "softmax" or (name == "logsumexp" and is_torch):
                options.setdefault("axis", -1 if is_torch else None)
            if name == "softmax":
                options.pop("keepdims", None)
            keys = {"axis": "dim", "keepdims": "keepdim"} if is_torch else {}
            arguments += [f"{keys.get(key, key)}={value}" for key, value in options.items()]
            if name == "max" and is_torch:
                return f"{self._speller.function('amax')}({', '.join(arguments)})"
            if name in self._expression.methods and name not in self._expression.callees:
                return f"{self.text(inner[0], _TIGHTEST)}.{name}({', '.join(arguments[1:])})"
        callee = self._expression.callees.get(name)
        callee = callee or ("abs" if name == "abs" else self._speller.function(name))
        return f"{callee}({', '.join(arguments)})"


def _name_for(part: Formula, others: Container[Formula]) -> str:
    match part:
        case ("<", _, ("number", 0)):
            return "negative"
        case ("where", ("<", ("abs", _), _), first, _):
            return "far" if first[0] == "number" else "near"
    return _NAMES.get(part[0], "matrix" if ("eye", part) in others else "term")


def _binding(text: str) -> int:
    match ast.parse(text, mode="eval").body:
        case ast.BinOp(op=op):
            return _BINDING.get(OPERATORS.get(type(op), ""), 0)
        case ast.UnaryOp(ast.USub()):
            return _SIGN
        case ast.Name() | ast.Call() | ast.Attribute() | ast.Subscript() | ast.Constant():
            return _TIGHTEST
    return 0
