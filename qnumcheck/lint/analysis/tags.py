"""What a value stands for. The operation that produced it decides; failing that, its name."""

import re

from qnumcheck.lint.analysis.algebra import (
    REARRANGING,
    addends,
    both_orders,
    factors,
    operand,
    squared_modulus,
    strip_views,
    unscaled,
)
from qnumcheck.lint.analysis.dtypes import is_complex
from qnumcheck.lint.analysis.helpers import results
from qnumcheck.lint.analysis.naming import Tag, tags_of_name
from qnumcheck.lint.reading.operations import CLAMPS, PRODUCTS
from qnumcheck.lint.terms import Term, fact, same, strip, strip_casts

_NOTHING: frozenset[Tag] = frozenset()
_KEEPING = REARRANGING | {"cast", "stored", "carried", "conj", "adjoint"}
# Each entry of these is of the same sort as the whole.
_ENTRYWISE = frozenset({Tag.EIGENVALUES, Tag.OVERLAP, Tag.FIDELITY, Tag.PROBABILITY, Tag.ANGLE})
_MATRICES = frozenset({Tag.GATE, Tag.DENSITY, Tag.HERMITIAN, Tag.COVARIANCE})


def has(term: Term, *wanted: Tag) -> bool:
    """Tell whether a value has any of these tags."""
    return not tags(term).isdisjoint(wanted)


def is_named(term: Term, pattern: str) -> bool:
    """Tell whether a value, or what it is cast from, has a name in which a pattern occurs."""
    inner = strip_casts(term)
    called = [inner.text] if inner.op == "call" else []
    return any(re.search(pattern, name) for name in (*term.names, *inner.names, *called))


@fact
def tags(term: Term) -> frozenset[Tag]:
    if produced := _produced(term):
        return produced
    calls = [call for call in (term.helper_call, term) if call and call.op == "call"]
    names = [*term.names, *(call.text for call in calls)]
    named = next(filter(None, map(tags_of_name, names)), _NOTHING)
    if not named and _is_complex_matrix(term):
        return frozenset({Tag.GATE})
    if _may_break_symmetry(term):
        named -= {Tag.HERMITIAN}
    # A number that is written out is exact, whatever it is called.
    return named - {Tag.OVERLAP, Tag.FIDELITY} if term.number is not None else named


def _produced(term: Term) -> frozenset[Tag]:
    op = term.op
    if returned := [tags(result) for result in results(term)]:
        return frozenset.intersection(*returned)
    if op in ("eigvals", "eigvalsh") or _part_of(term, "eig", "eigh") == "values":
        return frozenset({Tag.EIGENVALUES})
    if op in ("svdvals", "svd"):
        return frozenset({Tag.SINGULAR_VALUES})
    if op in ("angle", "arctan2", "arccos", "arcsin", "arctan", "radians"):
        return frozenset({Tag.ANGLE})
    if op == "cov":
        return frozenset({Tag.COVARIANCE})
    if op == "expm" and is_complex(term):
        return frozenset({Tag.GATE})
    if _is_overlap(term):
        return frozenset({Tag.OVERLAP})
    if inner := squared_modulus(term) or operand(term, "abs", "square"):
        if has(inner, Tag.OVERLAP, Tag.FIDELITY):
            return frozenset({Tag.FIDELITY})
        if squared_modulus(term) and has(inner, Tag.STATE):
            return frozenset({Tag.PROBABILITY})
    if op in ("add", "sub") and all(has(arg, Tag.TIME) for arg in term.args):
        return frozenset({Tag.TIME})
    if op in ("sqrt", "mean") and has(term.args[0], Tag.FIDELITY):
        return frozenset({Tag.FIDELITY})
    if op in ("diag", "diagonal") and has(term.args[0], Tag.DENSITY):
        return frozenset({Tag.PROBABILITY})
    if op in _KEEPING:
        return tags(term.args[0])
    if op in ("real", "abs", "amin") or op in CLAMPS or op in ("where", "either"):
        values = term.args[1:] if op == "where" else term.args
        found = _NOTHING.union(*map(tags, values))
        return found if op in ("real", "either") else found & _ENTRYWISE
    if op in ("mul", "div"):
        return _scaled(term)
    if op in PRODUCTS or op in ("kron", "outer"):
        return _multiplied(term)
    if op in ("add", "sub") and _is_symmetrised(term):
        return frozenset({Tag.HERMITIAN})
    return _NOTHING


def _is_complex_matrix(term: Term) -> bool:
    """Recognise a complex square array whose entries are written out."""
    rows = term.args[0].args if term.op == "cast" and term.args[0].op == "sequence" else ()
    is_square = len(rows) > 1 and all(r.op == "sequence" and len(r.args) == len(rows) for r in rows)
    return is_square and is_complex(term)


def _part_of(term: Term, *decompositions: str) -> str:
    """Tell whether a term takes the ``values`` or the ``vectors`` of a decomposition."""
    if term.op not in ("index", "attribute") or term.args[0].op not in decompositions:
        return ""
    position = 1 if term.args[0].op == "svd" else 0
    if term.op == "index":
        return "values" if term.args[1].number == position else "vectors"
    return "values" if term.text in ("eigenvalues", "S") else "vectors"


def uses_vectors(decomposition: Term) -> bool:
    """Tell whether anything but the values of an ``eigh`` or ``svd`` is used."""
    return any(
        _part_of(use, "eigh", "svd") != "values" and (bool(use.uses) or use.op != "index")
        for use in decomposition.uses
    )


def multiplicands(term: Term) -> list[Term]:
    """Return the matrices and vectors of a chain of products, from left to right."""
    if term.op == "einsum":
        return list(term.args[1:])
    if term.op == "multi_dot":
        return list(term.args[0].args) if term.args[0].op == "sequence" else []
    if term.op not in PRODUCTS:
        return [term]
    left, right = term.args[:2]
    return [*multiplicands(left)[:8], right] if left.op in ("matmul", "dot") else [left, right]


def _conjugated(term: Term) -> Term | None:
    """Return ``a`` from ``conj(a)``, transposed or not."""
    return operand(strip(term, ("transpose", "flatten", "reshape")), "conj", "adjoint")


def adjoint_of(term: Term) -> Term | None:
    """Return ``a`` from its conjugate transpose."""
    match term:
        case Term("adjoint", [a]):
            return a
        case Term("conj", [Term("transpose", [a])]) | Term("transpose", [Term("conj", [a])]):
            return a
    return None


def meets_its_adjoint(term: Term, *ops: str) -> Term | None:
    """Return ``a`` if the term is one of these operations on ``a`` and ``a†``."""
    pairs = both_orders(term, *ops)
    return next((a for a, b in pairs if (inner := adjoint_of(b)) and same(a, inner)), None)


def _is_overlap(term: Term) -> bool:
    if term.op == "vdot":
        return True
    if term.op == "sum":
        product = factors(strip(term.args[0], ("each",))).above
        return len(product) > 1 and any(map(_conjugated, product))
    if term.op == "trace":
        chain = multiplicands(strip_views(term.args[0]))
        are_states = len(chain) == 2 and all(has(each, Tag.DENSITY) for each in chain)
        return are_states or (len(chain) > 1 and any(map(_conjugated, chain)))
    if term.op not in ("matmul", "dot", "inner", "einsum", "tensordot") or rank(term):
        return False
    operands = multiplicands(term) if term.op != "inner" else term.args
    if not operands or any(rank(end) == 2 for end in (operands[0], operands[-1])):
        return term.op == "einsum" and rank(term) == 0 and any(map(_conjugated, operands))
    return any(map(_conjugated, operands)) and not _is_gram(term)


def _is_gram(term: Term) -> bool:
    """Recognise ``a @ a†`` and ``a† @ a``, and ``a @ a.T``."""
    return any(
        (inner := adjoint_of(other) or operand(other, "transpose")) and same(a, inner)
        for a, other in both_orders(term, "matmul", "dot")
    )


def _is_symmetrised(term: Term) -> bool:
    """Recognise ``a + a†``, and a real combination of Hermitian matrices."""
    if meets_its_adjoint(term, "add"):
        return True
    return all(has(arg, Tag.HERMITIAN) for arg in term.args) and not _may_break_symmetry(term)


def _may_break_symmetry(term: Term) -> bool:
    """Recognise an imaginary term, and a product that is not of the form ``u @ h @ u†``."""
    if term.op in ("matmul", "dot", "multi_dot"):
        first, *_, last = 2 * multiplicands(term) or [term, term]
        pairs = ((first, adjoint_of(last)), (last, adjoint_of(first)))
        return not any(inner and same(end, inner) for end, inner in pairs)
    if term.op not in ("add", "sub", "mul", "div"):
        return False
    return any(
        isinstance(factor.number, complex)
        for _, part in addends(term)
        for factor in factors(part).all
    )


def _scaled(term: Term) -> frozenset[Tag]:
    """Return the tags that survive a change of scale or a normalisation."""
    scaled = unscaled(term)
    if scaled is not term:
        kept = tags(scaled) - {Tag.SHOTS, Tag.COUNT}
    elif term.op == "div":
        kept = tags(term.args[0]) & (_ENTRYWISE | _MATRICES | {Tag.STATE})
    else:
        kept = _NOTHING.union(*map(tags, term.args)) & {Tag.STATE, Tag.GATE}
    return kept - {Tag.HERMITIAN} if _may_break_symmetry(term) else kept


def _multiplied(term: Term) -> frozenset[Tag]:
    if _is_gram(term):
        has_conjugate = any(map(adjoint_of, term.args))
        return frozenset({Tag.COVARIANCE, Tag.HERMITIAN} if has_conjugate else {Tag.COVARIANCE})
    if term.op == "outer" and any(
        (inner := _conjugated(b)) and same(a, inner) for a, b in both_orders(term, "outer")
    ):
        return frozenset({Tag.DENSITY, Tag.STATE, Tag.HERMITIAN})
    operands = term.args if term.op in ("kron", "outer") else multiplicands(term)
    if any(has(arg, Tag.STATE) for arg in operands):
        is_mixed = any(has(arg, Tag.DENSITY) for arg in operands)
        if is_mixed and not _may_break_symmetry(term) and term.op in ("matmul", "dot", "kron"):
            return frozenset({Tag.DENSITY, Tag.STATE, Tag.HERMITIAN})
        return frozenset({Tag.STATE, Tag.DENSITY} if is_mixed else {Tag.STATE})
    if any(has(arg, Tag.GATE) for arg in operands) and not any(
        has(arg, Tag.HERMITIAN) for arg in operands
    ):
        return frozenset({Tag.GATE})
    return _NOTHING


@fact
def rank(term: Term) -> int | None:
    """Return how many axes a value has, as far as its origin or its name tells."""
    known = _built_rank(term)
    if known is not None:
        return known
    named = next(filter(None, map(tags_of_name, term.names)), _NOTHING)
    axes = 2 if named & _MATRICES else 1 if Tag.STATE in named else None
    return axes and axes + (Tag.PLURAL in named)


def _built_rank(term: Term) -> int | None:
    op, args = term.op, term.args
    if term.number is not None or op in ("vdot", "trace", "det"):
        return 0
    if op in ("eye", "outer", "expm", "sqrtm", "inv", "matrix_power"):
        return 2
    if op in ("flatten", "linspace", "arange", "eigvals", "eigvalsh", "diagonal"):
        return 1
    if op in ("zeros", "ones", "empty", "full", "reshape"):
        shape = args[1:] if op == "reshape" else [term.keywords.get("shape") or term]
        if len(shape) != 1:
            return len(shape) or None
        return len(shape[0].args) if shape[0].op == "sequence" else 1 if shape[0].real else None
    if op in ("sequence", "each"):
        inner = rank(args[0]) if args else None
        return 1 + (inner or 0)
    if op == "index":
        return _indexed_rank(*args)
    if op in ("cast", "copy", "conj", "adjoint", "transpose", "stored", "carried", "real", "neg"):
        return rank(args[0])
    if op == "einsum":
        _, arrow, output = args[0].text.partition("->")
        return len(output.strip()) if arrow and "." not in output else None
    ranks = [rank(arg) for arg in args]
    if op == "diag":
        return 1 if ranks[0] == 2 else 2
    if op in ("matmul", "dot") and ranks[0] and ranks[1]:
        return max(ranks[0], ranks[1]) if 1 not in ranks else ranks[0] + ranks[1] - 2
    if op in ("add", "sub", "mul", "div", "kron", "either"):
        return max((axes for axes in ranks if axes), default=None)
    return None


def _indexed_rank(array: Term, index: Term) -> int | None:
    axes = rank(array)
    if not axes:
        return None
    indices = index.args if index.op == "sequence" else (index,)
    for item in indices:
        axes += 1 if item.is_none else 0 if item.op == "slice" or rank(item) else -1
    return max(axes, 0)
