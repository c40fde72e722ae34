"""Findings that depend on what the code around them is for."""

import pytest

from qnumcheck.lint import lint_paths
from qnumcheck.rules import RULES

TEST = "def test_rise():\n    assert rise(2) > 0\n"


@pytest.mark.parametrize(
    ("line", "code", "in_tests"),
    [
        ("1 - np.exp(-a)", "QNC601", False),
        ("np.sqrt(1 - a**2)", "QNC301", False),
        ("1 - abs(np.vdot(a, b))", "QNC603", False),
        ("1 - abs(np.vdot(a, b)) < 1e-16", "QNC603", True),
        ("np.allclose(a, b, atol=1e-12)", "QNC501", False),
        ("np.allclose(np.linalg.norm(a), b, atol=1e-12)", "QNC501", True),
        ("np.allclose(a, [0.6, 0.8], atol=1e-12)", "QNC501", True),
    ],
)
def test_a_file_of_tests_keeps_only_findings_about_its_own_checks(line, code, in_tests, lint):
    helper = f"def helper(a, b):\n    return {line}\n"
    assert [finding.code for finding in lint(helper)] == [code]
    assert [finding.code for finding in lint(helper + TEST)] == [code] * in_tests


def test_a_script_that_tests_a_model_is_no_file_of_tests(lint):
    assert lint("def test_model(a):\n    return 1 - np.exp(-a)\n")


@pytest.mark.parametrize(
    ("docstring", "codes"),
    [("Works under jax.grad.", ["QNC402"]), ("Not differentiable.", []), ("A length.", [])],
)
def test_a_docstring_can_say_that_users_differentiate_a_function(docstring, codes, lint):
    code = f'def size(v):\n    "{docstring}"\n    return jnp.sqrt(jnp.sum(v**2))\n'
    assert [finding.code for finding in lint(code)] == codes


RISE = "def rise(t):\n    return 1 - np.exp(-t)\n"


@pytest.mark.parametrize(("argument", "count"), [("0.5", 0), ("1e-9 * wait", 1)])
def test_a_scripts_helper_is_judged_by_its_calls(argument, count, lint):
    assert len(lint(f"{RISE}y = rise({argument})\n")) == count


def test_a_finding_in_a_mere_wrapper_is_shown_at_the_call(lint):
    code = "def root(x):\n    return np.sqrt(x)\ny = root(np.linalg.eigvalsh(m))\n"
    assert [(finding.code, finding.line) for finding in lint(code)] == [("QNC302", 3)]


def test_a_helpers_default_tolerance_is_not_reported_at_its_calls(tmp_path):
    (tmp_path / "a.py").write_text(
        "def agree(a, b, t=1e-9):\n    return np.allclose(a, b, atol=t)\n"
    )
    (tmp_path / "b.py").write_text("from a import agree\nagree(x, y)\n")
    assert lint_paths([tmp_path], RULES).ok


@pytest.mark.parametrize(("spec", "count"), [(".3f", 0), (".1%", 0), (".3e", 1)])
def test_a_result_that_is_only_shown_to_a_few_decimals_is_spared(spec, count, lint):
    assert len(lint(f'print(f"{{1 - np.exp(x):{spec}}}")\n')) == count


def test_a_long_helpers_clamp_guards_its_result(lint):
    steps = "    a = a / 2\n" * 12
    code = f"def size(a, b):\n{steps}    return RESULT\ny = np.arccos(size(u, v))\n"
    assert lint(code.replace("RESULT", "abs(np.vdot(a, b))"))
    assert not lint(code.replace("RESULT", "min(1, abs(np.vdot(a, b)))"))


def test_torchs_default_dtype_holds_for_the_whole_project(tmp_path):
    (tmp_path / "gates.py").write_text("import torch\ny = torch.tensor([0.6, 0.8]).double()\n")
    assert not lint_paths([tmp_path], RULES).ok
    (tmp_path / "start.py").write_text("import torch\ntorch.set_default_dtype(torch.float64)\n")
    assert lint_paths([tmp_path], RULES).ok


@pytest.mark.parametrize(
    ("body", "codes"),
    [
        ("return 2 * np.arccos(c)", ["QNC303"]),
        ("if is_safe:\n        c = np.arccos(c)\n    return c", []),
    ],
)
def test_a_call_answers_only_for_what_an_imported_helper_always_does(body, codes, tmp_path):
    head = "import numpy as np\n"
    (tmp_path / "a.py").write_text(f"{head}def angle(c, is_safe):\n    {body}\n")
    (tmp_path / "b.py").write_text(f"{head}from a import angle\nangle(np.vdot(u, v).real, z)\n")
    assert [finding.code for finding in lint_paths([tmp_path], RULES).findings] == codes


def test_a_where_does_not_guard_the_slope_of_jaxs_norm(lint):
    code = "y = jax.grad(lambda v: jnp.where(jnp.all(v == 0), 0, jnp.linalg.norm(v)))\n"
    assert [finding.code for finding in lint(f"import jax\n{code}")] == ["QNC401"]
