"""An array keeps its dtype when something is stored in it. A complex value put into a real array
loses its imaginary part, with at most a warning.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import contains, factors
from qnumcheck.lint.analysis.dtypes import (
    has_no_imaginary_part,
    is_complex,
    is_real,
    library,
)
from qnumcheck.lint.fixes.edits import add_argument
from qnumcheck.lint.reading.operations import ARRAY_LIBRARIES, CONSTRUCTORS
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, strip


def check(term: Term) -> Iterator[Hit]:
    buffer, _, value = term.args
    made = strip(buffer, ("stored", "carried", "index"))
    is_list = any(part.op == "sequence" for part in (made.args if made.op == "mul" else [made]))
    is_real_array = is_real(buffer) and library(buffer) in ARRAY_LIBRARIES and not is_list
    if is_real_array and is_complex(value) and not _is_real_in_fact(value):
        can_widen = made.op in (*CONSTRUCTORS, "cast") and made.library in ("numpy", "jax")
        can_widen &= made.op != "random"
        yield Hit(term, add_argument(made, "dtype=complex") if can_widen else None)


def _is_real_in_fact(value: Term) -> bool:
    """``1j * log(z)`` is written only for a ``z`` on the unit circle."""
    above = factors(value).above
    is_phase = any(f.op == "log" for f in above) and any(type(f.number) is complex for f in above)
    is_expected = contains(value, lambda part: part.text == "real_if_close")
    return is_phase or is_expected or has_no_imaginary_part(value)


RULE = Rule(
    hazard=HAZARDS["complex-into-real"],
    reason=__doc__,
    check=check,
    on=("stored",),
    fix="unsafe",
    bad="""
        gate = np.eye(2)
        gate[1, 1] = np.exp(1j * phi)
    """,
    good="""
        gate = np.eye(2, dtype=complex)
        gate[1, 1] = np.exp(1j * phi)
    """,
    witness=Witness(
        note="The mean of Y in the state |+i⟩.",
        setup="""
            def mean_y(dtype):
                psi = np.array([1, 1j]) / np.sqrt(2)
                rho = np.zeros((2, 2), dtype)
                rho[:] = np.outer(psi, psi.conj())
                return np.trace(rho @ np.array([[0, -1j], [1j, 0]]))
        """,
        risky="mean_y(float)",
        better="mean_y(complex)",
        exact="1",
    ),
)
