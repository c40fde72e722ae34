"""A formula as Python, in the user's own spellings."""

from collections import Counter
from collections.abc import Collection, Iterator
from fractions import Fraction
from functools import cached_property
from itertools import chain, count

from qnumcheck.lint.fixes.brackets import TIGHTEST
from qnumcheck.repairs.formulas.terms import (
    OPERATORS,
    REDUCTIONS,
    Formula,
    operands,
    parts,
    replaced,
    size,
)
from qnumcheck.repairs.source.layout import binding_of
from qnumcheck.repairs.source.names import taken_names
from qnumcheck.repairs.source.reading import Expression
from qnumcheck.repairs.source.spelling import Speller

_NAMES = {
    ">": "positive", "<": "small", "clip": "clipped", "==": "is_zero", "where": "safe",
    "sqrt": "root", "exp": "weights", "expm": "weights", "vdot": "overlap", "max": "largest",
}  # fmt: skip
_SUBSCRIPTS = {"first": "[0]", "second": "[1]", "others": "[1:]", "T": ".T"}
_BRANCHES = ("stable", "direct")
_MATRIX_ROOT = """\
values, vectors = {eigh}(matrix)
positive = values > 0
roots = {sqrt}({where}(positive, values, 1)) * positive
return (vectors * roots[..., None, :]) @ vectors.conj().swapaxes(-1, -2)"""
# With so many characters, a repeated part gets a name, and so do the branches of a whole.
_LONG, _VERY_LONG = 12, 72


class Printer:
    def __init__(self, expression: Expression, speller: Speller, formula: Formula) -> None:
        self._expression, self._speller = expression, speller
        self._formula = _unguarded(formula) if speller.is_scalar else formula
        self._named: dict[Formula, str] = {}
        #: The functions that the text so far calls, and that must be defined: each head and body.
        self.definitions: dict[str, list[str]] = {}
        self._taken = taken_names(expression.file.tree)

    def fresh(self, stem: str) -> str:
        """Return a name that the file does not use."""
        names = chain([stem], (f"{stem}_{k}" for k in count(2)))
        self._taken.add(name := next(x for x in names if x not in self._taken))
        return name

    def assignments(self) -> Iterator[tuple[str, str]]:
        """Name the parts that would be written more than once, and long branches."""
        formula, written = self._formula, self._expression.written
        uses = Counter[Formula]()

        def visit(part: Formula) -> None:
            uses[part] += 1
            if uses[part] == 1 and not written.get(part, "").isidentifier():
                for operand in operands(part):
                    visit(operand)

        visit(formula)
        tests = (part for part in uses if part[0] == "where" and not self._speller.is_scalar)
        branches = {x: name for w in tests for x, name in zip(w[2:], _BRANCHES, strict=True)}
        branches = {x: name for x, name in branches.items() if uses[x] == 1}
        for part in sorted(dict.fromkeys(parts(formula)), key=size):
            if (uses[part] < 2 and part not in branches) or part[0] in ("number", "options"):
                continue
            text = self.text(part)
            is_long = len(text) >= _LONG and (uses[part] > 1 or len(self.text()) > _VERY_LONG)
            is_call = part[0] == "atom" and "(" in text and uses[part] > 1
            if (is_long or is_call or ("eye", part) in uses) and not text.isidentifier():
                self._named[part] = self.fresh(branches.get(part) or _name_for(part, uses))
                yield self._named[part], text

    def text(self, formula: Formula | None = None, needed: int = 0) -> str:
        """Write a part, or else the whole, in brackets if it binds less tightly than ``needed``."""
        formula = formula or self._formula
        text = self._named.get(formula) or self._expression.written.get(formula, "")
        if not text or (not text.isidentifier() and any(x in self._named for x in parts(formula))):
            text = self._bare(formula)
        return f"({text})" if binding_of(text) < needed else text

    @cached_property
    def _matrix_root(self) -> str:
        name = self.fresh("_matrix_root")
        spelt = {x: self._speller.function(x) for x in ("eigh", "sqrt", "where")}
        self.definitions[f"{name}(matrix)"] = _MATRIX_ROOT.format(**spelt).split("\n")
        return name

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
                return f"-{self.text(x, binding_of('-x'))}"
            case ("**", a, b):
                base, power = self.text(a, TIGHTEST), self.text(b, binding_of("-x"))
                is_simple = all(
                    x.replace(".", "_").replace("_", "").isalnum() for x in (base, power)
                )
                return f"{base}**{power}" if is_simple else f"{base} ** {power}"
            case ("*", ("number", Fraction() as factor), ("neg", x)):
                return self.text(("*", ("number", -factor), x))
            case ("*", a, ("/", ("number", 1), b)):
                return self.text(("/", a, b))
            case (_, a, b) if name in OPERATORS.values():
                own = binding_of(f"a {name} b")
                return f"{self.text(a, max(own, 1))} {name} {self.text(b, own + 1)}"
            case (_, x) if name in _SUBSCRIPTS:
                return self.text(x, TIGHTEST) + _SUBSCRIPTS[name]
            case ("clip" | "index", x, (_, (before, after))):
                return f"{before}{self.text(x, TIGHTEST * (not before))}{after}"
            case ("where", test, a, b) if self._speller.is_scalar:
                return f"{self.text(a, 1)} if {self.text(test)} else {self.text(b)}"
            case ("sqrtm" | "root", x) if name not in self._expression.callees:
                return f"{self._matrix_root}({self.text(x)})"
            case ("eye", x):
                matrix = self.text(x, TIGHTEST)
                like = f"dtype={matrix}.dtype" + f", device={matrix}.device" * is_torch
                return f"{self._speller.function('eye')}({matrix}.shape[-1], {like})"
        arguments = [self.text(x) for x in inner if x[0] != "options"]
        if name == "logaddexp" and is_torch and inner[0][0] == "number":
            like = f"{self._speller.function('full_like')}({arguments[1]}, {arguments[0]})"
            arguments[0] = like
        if name in REDUCTIONS:
            options = dict(formula[2][1])
            if name == "logsumexp" and is_torch and not options:
                arguments, options = [f"{self.text(inner[0], TIGHTEST)}.flatten()"], {"axis": 0}
            if name == "softmax":
                options.setdefault("axis", None)
                options.pop("keepdims", None)
            keys = {"axis": "dim", "keepdims": "keepdim"} if is_torch else {}
            arguments += [f"{keys.get(key, key)}={value}" for key, value in options.items()]
            if name == "max" and is_torch:
                return f"{self._speller.function('amax')}({', '.join(arguments)})"
            is_method = name in self._expression.methods - self._expression.callees.keys()
            if is_method and len(arguments[0]) < _VERY_LONG / 2:
                return f"{self.text(inner[0], TIGHTEST)}.{name}({', '.join(arguments[1:])})"
        callee = self._expression.callees.get(name)
        callee = callee or ("abs" if name == "abs" else self._speller.function(name))
        return f"{callee}({', '.join(arguments)})"


def _unguarded(formula: Formula) -> Formula:
    """Drop the harmless operands in the branches, which ``if`` does not need."""
    for part in parts(formula):
        if part[0] == "where":
            guards = [x for x in parts(part) if x[:2] == part[:2] and x != part]
            taken = (replaced(part[k], {x: x[k] for x in guards}) for k in (2, 3))
            return replaced(formula, {part: (*part[:2], *taken)})
    return formula


def _name_for(part: Formula, others: Collection[Formula]) -> str:
    match part:
        case ("<", _, ("number", 0)):
            return "negative"
        case ("<", ("abs", _), _):
            return "small"
        case (">", ("abs", _), _):
            return "large"
        case ("where", ("<", ("abs", _), _), first, _):
            return "far" if first[0] == "number" else "near"
        case ("*", _, _) if any(x[0] == "exp" for x in operands(part)):
            return "weights"
    if ("max", part) in (x[:2] for x in others):
        return "exponent"
    return _NAMES.get(part[0], "matrix" if ("eye", part) in others else "term")
