"""What a fix may rely on: facts that follow from the operations, and never from a name.

A rule may take ``rho`` for Hermitian, since a wrong guess costs a warning. A fix may not.
"""

from qnumcheck.lint.analysis.algebra import both_orders, factors, operand, squared_modulus
from qnumcheck.lint.analysis.dtypes import asked_dtype
from qnumcheck.lint.analysis.tags import meets_its_adjoint
from qnumcheck.lint.terms import Term, fact, same, strip

_ALWAYS_REAL = ("abs", "real", "imag", "norm", "angle", "eigvalsh", "svdvals")
_KEEP_REAL = (
    "add",
    "sub",
    "mul",
    "div",
    "neg",
    "square",
    "exp",
    "sin",
    "cos",
    "tanh",
    "sum",
    "mean",
)


@fact
def must_be_real(term: Term) -> bool:
    if term.number is not None:
        return term.real is not None
    if term.op == "parameter":
        annotation = term.option("annotation")
        return bool(annotation and annotation.text == "builtins.float")
    if term.option("dtype"):
        return bool((asked := asked_dtype(term)) and asked.kind == "float")
    if term.op in _ALWAYS_REAL or term.library == "math":
        return True
    return term.op in _KEEP_REAL and term.library != "cmath" and all(map(must_be_real, term.args))


def must_be_hermitian(matrix: Term) -> bool:
    """Recognise a real multiple of ``a + a†``, of ``a @ a†`` or of ``outer(a, conj(a))``."""
    if not _is_untouched(matrix):
        return False
    if matrix.op in ("mul", "div", "neg"):
        variable = factors(matrix).variable
        numbers = (factor for factor in factors(matrix).all if factor.number is not None)
        is_scaled = len(variable) == 1 and all(map(must_be_real, numbers))
        return is_scaled and variable[0] is not matrix and must_be_hermitian(variable[0])
    return bool(meets_its_adjoint(matrix, "add")) or must_be_semidefinite(matrix)


def must_be_semidefinite(matrix: Term) -> bool:
    """Recognise ``a @ a†`` and ``outer(a, conj(a))``."""
    is_projector = any(
        b.op == "conj" and same(a, b.args[0]) for a, b in both_orders(matrix, "outer")
    )
    return _is_untouched(matrix) and bool(
        is_projector or meets_its_adjoint(matrix, "matmul", "dot")
    )


def must_be_normalised(vector: Term) -> bool:
    """Recognise ``v / norm(v)``."""
    is_divided = vector.op == "div" and _is_norm_of(vector.args[1], vector.args[0])
    return is_divided and _is_untouched(vector)


def must_be_within_one(value: Term) -> bool:
    """Recognise the overlap of two normalised vectors, or its modulus, real part or square."""
    value = strip(squared_modulus(value) or value, ("abs", "real", "square", "neg"))
    if value.op in ("vdot", "dot", "inner", "matmul"):
        return all(must_be_normalised(strip(side, ("conj",))) for side in value.args)
    above, below = factors(value)
    if len(above) != 1 or len(below) != 2:
        return False
    overlap = strip(above[0], ("abs", "real"))
    return any(
        _is_norm_of(below[0], a) and _is_norm_of(below[1], b)
        for a, b in both_orders(overlap, "vdot", "dot", "inner", "matmul")
    )


def _is_norm_of(norm: Term, vector: Term) -> bool:
    measured = operand(norm, "norm")
    return bool(measured and not norm.keywords and len(norm.args) == 1 and same(measured, vector))


def _is_untouched(array: Term) -> bool:
    """Code that is not read, such as ``fill_diagonal``, may change an array in place."""
    return all(use.op != "call" for use in array.uses)
