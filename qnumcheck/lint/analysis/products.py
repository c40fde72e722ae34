"""Products of gates and states, which accelerators round to fewer bits."""

from qnumcheck.core.formats import FLOAT64
from qnumcheck.lint.analysis.dtypes import ambient_library, precision
from qnumcheck.lint.analysis.naming import Tag
from qnumcheck.lint.analysis.switches import enclosing_precision
from qnumcheck.lint.analysis.tags import adjoint_of, has, multiplicands, rank
from qnumcheck.lint.reading.operations import PRODUCTS
from qnumcheck.lint.terms import Term, same


def quantum_product_library(term: Term) -> str:
    """Return ``jax`` or ``torch`` for a product on gates or states that is not in double."""
    if term.op not in PRODUCTS:
        return ""
    operands = multiplicands(term)
    if not any(has(m, Tag.GATE, Tag.STATE) for m in operands) and not _is_sandwich(operands):
        return ""
    owner = ambient_library(term)
    held = precision(term)
    if held is None and owner == "jax" and term.scope.module.project.x64:
        held = FLOAT64
    # A NumPy constant is double only until JAX takes it in.
    if held is FLOAT64 and (owner != "jax" or term.scope.module.project.x64 or _asks_double(term)):
        return ""
    return owner if owner in ("jax", "torch") else ""


def _is_sandwich(operands: list[Term]) -> bool:
    """Recognise ``a @ b @ a†``, whatever the names."""
    inner = adjoint_of(operands[-1]) if len(operands) > 2 else None
    return inner is not None and same(operands[0], inner)


def _asks_double(term: Term) -> bool:
    return any(ambient_library(m) == "jax" and precision(m) is FLOAT64 for m in multiplicands(term))


def takes_default_precision(product: Term) -> bool:
    return not product.option("precision", "**") and not enclosing_precision(product)


def runs_unread_code(term: Term) -> bool:
    """Recognise a call that was not read in its place, and may multiply gates or states."""
    if term.op != "call" or term.library or term.facts.get("inlined") or not term.callee:
        return False
    local = term.callee.function
    return not local or any(map(quantum_product_library, term.scope.module.read(local).terms))


def is_matrix_matrix(product: Term) -> bool:
    """Tell whether a product goes to the matrix unit. A matrix times a vector does not."""
    if product.op == "tensordot":
        return True
    if product.op == "einsum" and product.args[0].op == "literal":
        return _contracts_matrices(product.args[0].text)
    operands = multiplicands(product) if product.op in ("einsum", "multi_dot") else product.args
    is_mixed = any(has(m, Tag.DENSITY) for m in operands) or _is_sandwich(multiplicands(product))
    # What multiplies a density matrix is an operator, unless it is known to be a vector.
    return sum((rank(operand) or 2 * is_mixed) >= 2 for operand in operands) >= 2


def _contracts_matrices(subscripts: str) -> bool:
    """Look for two operands that share a summed index while each has an index of its own."""
    inputs, _, output = subscripts.replace(" ", "").replace("...", "*").partition("->")
    operands = [set(operand) for operand in inputs.split(",")]
    return any(
        (first & second) - {*output, "*"} and first - second and second - first
        for index, first in enumerate(operands)
        for second in operands[:index]
    )
