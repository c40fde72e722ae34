"""torch makes float32 of a Python number, whatever the dtype of the arrays that it will meet.
`1 / sqrt(2)` or a gate made that way is wrong in the eighth digit, and stays so in complex128. A
call of `set_default_dtype` anywhere in the project makes this rule quiet.
"""

from collections.abc import Iterator

from qnumcheck.core.formats import FLOAT32, FLOAT64
from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.dtypes import asked_dtype, is_python_float, library, precision
from qnumcheck.lint.analysis.relevance import outside_tests
from qnumcheck.lint.reading.facts import TORCH_DTYPE
from qnumcheck.lint.reading.operations import ELEMENTARY
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, parts

_DATA = ("parameter", "unknown", "call", "attribute", "random", "carried", "other", "empty")


@outside_tests
def check(term: Term) -> Iterator[Hit]:
    if term.op == "cast":
        is_wide = (asked := asked_dtype(term)) and asked.format is FLOAT64
        narrow = [term.args[0]] if is_wide else []
    elif term.op == "stored":
        narrow = [term.args[2]] if precision(term.args[0]) is FLOAT64 else []
    else:
        wide = {library(arg) for arg in term.args if precision(arg) is FLOAT64}
        narrow = [arg for arg in term.args if library(arg) in wide]
    if any(map(_is_rounded_constant, narrow)) and not term.scope.module.project.ask(TORCH_DTYPE):
        yield Hit(term)


def _is_rounded_constant(value: Term) -> bool:
    """JAX without x64 has no double precision to widen to."""
    if precision(value) is not FLOAT32 or library(value) == "jax":
        return False
    pieces = list(parts(value, enter=lambda part: part.number is None and not _is_exact(part)))
    if any(part.op in _DATA and part.number is None and not _is_exact(part) for part in pieces):
        return False
    return any(
        part.op in (*ELEMENTARY, "pow", "linspace", "parameter")
        if part.number is None
        else _needs_many_bits(part.number)
        for part in pieces
    )


def _is_exact(part: Term) -> bool:
    """Recognise what brings no data, whatever its size: ones, zeros, and Python's own functions."""
    is_read = "inlined" in part.facts  # Its result has been looked at instead.
    return is_read or part.op in ("ones", "zeros", "eye", "linspace") or is_python_float(part)


def _needs_many_bits(number: complex) -> bool:
    return any(part * 1024 % 1 for part in (number.real, number.imag))


RULE = Rule(
    hazard=HAZARDS["single-then-widened"],
    reason=__doc__,
    check=check,
    on=("cast", "mul", "div", "add", "sub", "matmul", "kron", "stored"),
    bad="""
        import torch

        plus = torch.tensor([0.5, 0.5]).sqrt().to(torch.complex128)
    """,
    good="""
        import torch

        plus = torch.tensor([0.5, 0.5], dtype=torch.complex128).sqrt()
    """,
    witness=Witness(
        risky="np.sqrt(np.float32(0.5)).astype(np.complex128)",
        better="np.sqrt(np.complex128(0.5))",
        exact="mp.sqrt(0.5)",
    ),
)
