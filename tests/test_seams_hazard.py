"""A hazard is one object. Each checker needs only its own way of detecting it."""

import jax.numpy as jnp
import pytest

import qnumcheck as qn
from qnumcheck.atlas.rows import StableFormula
from qnumcheck.core.hazards import HAZARDS, Hazard
from qnumcheck.lint.analysis.algebra import gap_to_one, operand
from qnumcheck.lint.fixes.edits import restate
from qnumcheck.lint.formats.manual import page
from qnumcheck.lint.project.project import lint_alone
from qnumcheck.lint.reading.sources import Source
from qnumcheck.lint.rule import Hit, Rule, Witness
from qnumcheck.verification.result import explanation

HAZARD = Hazard(
    "one-minus-cosh",
    "cosh(x) and 1 cancel when x is small.",
    "Use -2 * sinh(x / 2) ** 2.",
    "QNC699",
    signs=("1 - cosh",),
    rewrites={"1 - cosh(x)": "-2 * {sinh}({x} / 2) ** 2"},
)


@pytest.fixture(autouse=True)
def _catalogued(monkeypatch):
    monkeypatch.setitem(HAZARDS, HAZARD.name, HAZARD)


def test_check_knows_it_by_its_sign():
    diagnosis = qn.check(lambda t: 1 - jnp.cosh(t), 1e-3)
    assert diagnosis.blame[0].rule == "QNC699 one-minus-cosh"
    assert "cure: Use -2 * sinh(x / 2) ** 2." in str(diagnosis)


def test_a_rule_takes_its_code_its_words_and_its_fix_from_it():
    def detect(term):
        if (gap := gap_to_one(term)) and (x := operand(gap.value, "cosh")):
            yield Hit(term, restate(term, HAZARD.rewrites["1 - cosh(x)"], gap.value, x))

    rule = Rule(HAZARD, "", detect, ("sub",), "", "", Witness("0", "0", "0"), fix="safe")
    code = b"import numpy as np\nf = lambda t: 1 - np.cosh(t)\n"
    [finding] = lint_alone(code, [rule])
    assert "QNC699" in str(finding)
    assert "cosh(x) and 1 cancel when x is small. Use -2 * sinh" in str(finding)
    assert b"-2 * np.sinh(t / 2) ** 2" in Source(code, "example.py").patched(finding.fix)
    assert "one-minus-cosh" in page(rule)


def test_verify_prints_its_cure():
    outcome = qn.Outcome(qn.Circuit(1, []), "failed", 1.0, 0.1, "complex64")
    lines = explanation(outcome, [HAZARD.cause("a rotation is lost")], "circuit")
    assert lines[-1].endswith("cure: Use -2 * sinh(x / 2) ** 2.")


def test_the_atlas_gives_it_as_a_reason():
    formula = StableFormula("one-minus-cosh", "boosts", "halve the rapidity", ())
    assert formula.reason == "cosh(x) and 1 cancel when x is small. Use -2 * sinh(x / 2) ** 2."
