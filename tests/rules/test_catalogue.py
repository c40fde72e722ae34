"""What each rule's own file promises: its examples, its witness and its page."""

import json
import math
import warnings
from inspect import cleandoc

import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import pytest
import scipy

from qnumcheck.cli import main
from qnumcheck.core.hazards import HAZARDS
from qnumcheck.rules import RULES

each_rule = pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.name)


def test_each_hazard_with_a_code_has_exactly_one_rule():
    coded = sorted((h for h in HAZARDS.values() if h.code), key=lambda hazard: hazard.code)
    assert [rule.hazard for rule in RULES] == coded
    assert len({hazard.code for hazard in coded}) == len(coded)


def test_the_docs_count_the_rules_rightly(root):
    claims = {
        "README.md": f"finds {len(RULES)} kinds",
        "docs/lint.md": f"the {sum(rule.default for rule in RULES)} default rules",
    }
    for page, claim in claims.items():
        assert claim in (root / page).read_text("utf-8"), f"{page} should say: {claim}"


@each_rule
def test_the_bad_example_is_flagged_and_the_good_one_is_clean(rule, lint, fixed):
    bad = cleandoc(rule.bad) + "\n"
    [finding] = lint(bad)
    assert finding.rule == rule.name
    assert not lint(cleandoc(rule.good))
    assert rule.fix != "none" or not finding.fix
    assert finding.fix_is_safe == (rule.fix == "safe")
    if finding.fix:
        assert not lint(fixed(bad))


def relative_error(value, exact):
    values = [mpmath.mpc(complex(number)) for number in np.ravel(value)]
    exacts = list(exact) if isinstance(exact, list | mpmath.matrix) else [exact + 0]
    error = mpmath.norm([got - true for got, true in zip(values, exacts, strict=True)])
    error /= mpmath.norm(exacts) or 1
    return math.inf if mpmath.isnan(error) else float(error)


@each_rule
def test_the_witness_loses_accuracy_and_the_better_form_does_not(rule):
    witness = rule.witness
    names = {"math": math, "np": np, "jax": jax, "jnp": jnp, "scipy": scipy, "mp": mpmath}
    with warnings.catch_warnings(action="ignore"), mpmath.workdps(60), jax.enable_x64(False):
        exec(cleandoc(witness.setup), names)
        exact = eval(witness.exact, names)
        risky, better = (
            relative_error(eval(f, names), exact) for f in (witness.risky, witness.better)
        )
    # Single precision rounds at 6e-8, and the longest witness has 100 steps.
    assert better < 1e-5
    assert risky > 1000 * max(better, 2**-53)


def test_the_manual_is_what_explain_prints(root, capsys):
    assert main(["explain", "ALL"]) == 0
    written = (root / "docs" / "rules.md").read_text(encoding="utf-8")
    assert written == capsys.readouterr().out, "run: qnumcheck explain ALL > docs/rules.md"


def test_the_reference_cases_give_exactly_their_findings(shared, lint):
    folder = shared / "lint-cases"
    expected = json.loads((folder / "expected.json").read_text())
    files = sorted(folder.glob("*/*.py"))
    assert len(files) > len(expected)
    for file in files:
        code = file.read_text()
        found = [{"line": finding.line, "rule": finding.rule} for finding in lint(code)]
        assert found == expected.get(f"{file.parent.name}/{file.name}", []), file.name
