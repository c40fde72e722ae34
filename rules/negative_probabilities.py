"""An outcome that cannot occur has a zero on the diagonal of the density matrix, and after a few
gates that zero is noise of either sign. NumPy's samplers refuse any negative probability, and
dividing by the sum does not remove one.
"""

from collections.abc import Iterator

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.analysis.algebra import REARRANGING
from qnumcheck.lint.analysis.guards import bounds
from qnumcheck.lint.analysis.naming import Tag
from qnumcheck.lint.analysis.relevance import outside_tests
from qnumcheck.lint.analysis.tags import has
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.lint.terms import Term, same

_SIGNED = ("diag", "diagonal", "eigvals", "eigvalsh", "eigh", "trace")
_PASSING = (REARRANGING | {"cast", "real", "div"}).difference(_SIGNED)


@outside_tests
def check(term: Term) -> Iterator[Hit]:
    given = _probabilities(term)
    if given and any(
        _is_signed(each, term) for each in given.args[: given.op == "sequence"] or [given]
    ):
        yield Hit(term)


def _probabilities(sampler: Term) -> Term | None:
    """Return what a sampler that refuses negative probabilities is given."""
    if sampler.op != "call":
        is_torch = sampler.library == "torch" and sampler.op == "multinomial"
        given = sampler.option("p", "pvals") if sampler.library == "numpy" else None
        return sampler.option("n") if is_torch else given
    if sampler.text == "binomial" and sampler.library != "jax":
        return sampler.option("p") or next(iter(sampler.args[1:]), None)
    is_torch = sampler.library == "torch" and sampler.text in ("Categorical", "Multinomial")
    return sampler.option("probs") if is_torch else None


def _is_signed(probabilities: Term, sampler: Term) -> bool:
    """Recognise a diagonal, a spectrum, a trace and ``⟨ψ|E|ψ⟩``, if nothing has clamped them."""
    source = probabilities
    while source.op in _PASSING or (source.op == "mul" and source.args[1].op == "div"):
        is_entry = source.op == "index" and source.args[1].op == "sequence"
        if is_entry and has(source.args[0], Tag.DENSITY):
            return bounds(probabilities, sampler).low < 0
        source = source.args[0]
    is_contracted = source.op == "einsum" and any(has(arg, Tag.DENSITY) for arg in source.args)
    is_mean = has(source, Tag.OVERLAP) and source.op == "vdot" and not same(*source.args)
    if source.op in ("diag", "diagonal") and source.args[0].op == "outer":
        return False  # Each entry is a squared modulus.
    is_signed = source.op in _SIGNED or is_contracted or is_mean
    return is_signed and bounds(source, sampler).low < 0


RULE = Rule(
    hazard=HAZARDS["negative-probabilities"],
    reason=__doc__,
    check=check,
    on=("choice", "multinomial", "call"),
    beats=("QNC308",),
    bad="""
        p = np.diag(rho).real
        counts = rng.multinomial(shots, p / p.sum())
    """,
    good="""
        p = np.diag(rho).real.clip(0)
        counts = rng.multinomial(shots, p / p.sum())
    """,
    witness=Witness(
        note="The number of shots drawn.",
        setup="""
            def drawn(p):
                try:
                    return np.random.default_rng(0).multinomial(100, p / p.sum()).sum()
                except ValueError:
                    return 0

            p = np.array([1, 0.3 - 0.1 - 0.2])
        """,
        risky="drawn(p)",
        better="drawn(p.clip(0))",
        exact="100",
    ),
)
