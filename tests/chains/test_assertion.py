import math
from functools import reduce

import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import pytest
from hypothesis import given, settings

import qnumcheck as qn
from qnumcheck import strategies as qst
from qnumcheck.chains.tree import tree_of
from qnumcheck.circuits.repeat import expanded
from qnumcheck.core import context
from qnumcheck.verification.chains import budget, growth, oracle

RANDOM = np.random.default_rng(0)
CHAINS = [
    [],
    [0],
    [0, 1],
    *(RANDOM.integers(2, size=length).tolist() for length in (5, 31, 200)),
    [1, qn.Repeat([0], 255), 1],
    [qn.Repeat([0, 1, 1], 64)],
]
KET = np.array([1, 0], np.complex64)


def turn(angle, size=2):
    matrix = np.eye(size)
    matrix[-2:, -2:] = [[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]]
    return matrix


def damping(rate):
    """The Pauli transfer matrix of amplitude damping, whose norm is above 1."""
    matrix = np.diag([1, math.sqrt(1 - rate), math.sqrt(1 - rate), 1 - rate])
    matrix[3, 0] = rate
    return matrix


SKEW = np.array([[1, 1.5], [0, 1]])
PHASE = np.diag(np.exp([-0.3j, 0.3j]))
FAMILIES = {
    "unitary": [turn(0.7) @ PHASE, PHASE],
    "scalars": [[[np.exp(0.1j)]], [[0.99]]],
    "growing": [1.1 * turn(0.7), 1.05j * PHASE],
    "shrinking out of range": [0.3 * turn(0.7), 0.01 * PHASE],
    "in a skew basis": [SKEW @ gate @ np.linalg.inv(SKEW) for gate in (turn(0.7), PHASE)],
    "damped transfer matrices": [damping(0.2) @ turn(0.7, 4), damping(0.3)],
    "contracting": [np.diag([1, 0.5]) @ turn(1.2), 0.9 * PHASE],
    "decaying beside a steady mode": [np.diag([0.8, 1]), np.diag([0.9j, 1])],
    "stochastic": [[[0.9, 0.6], [0.1, 0.4]], [[0.3, 1], [0.7, 0]]],
    "projectors": [[[0.5, 0.5], [0.5, 0.5]], [[0.5, -0.5], [-0.5, 0.5]]],
    "nilpotent": [[[0, 0], [1, 0]], [[0, 1], [0, 0]]],
    "random": RANDOM.standard_normal((2, 5, 5)) / 2,
    "large": np.linalg.qr(RANDOM.standard_normal((2, 24, 24)))[0],
}


def operands(family, precision):
    gates = np.array(FAMILIES[family])
    dtype = np.result_type(precision, 1j if np.iscomplexobj(gates) else 1)
    return gates.astype(dtype), np.eye(gates.shape[1], dtype=dtype)[0]


def eye(gates):
    return np.eye(gates.shape[1], dtype=gates.dtype)


def from_the_end(chain, gates):
    return reduce(np.matmul, gates[list(expanded(chain))[::-1]], eye(gates))


def by_halves(chain, gates):
    labels = list(expanded(chain))
    if len(labels) < 2:
        return gates[labels[0]] if labels else eye(gates)
    return by_halves(labels[len(labels) // 2 :], gates) @ by_halves(
        labels[: len(labels) // 2], gates
    )


def by_powers(chain, gates):
    product = eye(gates)
    for item in chain:
        if isinstance(item, qn.Repeat):
            product = (
                np.linalg.matrix_power(by_powers(item.operations, gates), item.times) @ product
            )
        else:
            product = gates[item] @ product
    return product


@pytest.mark.parametrize("precision", [np.float32, np.float64])
@pytest.mark.parametrize("family", FAMILIES)
def test_honest_code_passes_in_any_order_and_a_small_fault_does_not(family, precision, loop):
    gates, v = operands(family, precision)
    results = [loop(CHAINS, gates, v)]
    for order in (from_the_end, by_halves, by_powers):
        results.append(np.array([order(chain, gates) @ v for chain in CHAINS]))
    together = np.concatenate(results)
    outcome = qn.assert_chains_match(together, CHAINS * len(results), gates, v)
    # Every chain that the dtype can hold has a budget well below its own result.
    sizes = np.linalg.norm(together.astype(complex), axis=1)
    held = sizes > np.finfo(precision).tiny ** 0.7
    share = 0.1 if precision is np.float32 else 1e-8
    assert (outcome.budgets[held] < share * sizes[held]).all()
    with pytest.raises(AssertionError, match=r"^failed"):
        qn.assert_chains_match(results[0] * (1 + share / 2), CHAINS, gates, v)


@pytest.mark.parametrize("family", [name for name in FAMILIES if name != "large"])
def test_the_oracle_agrees_with_mpmath_within_its_own_bound(family, mpmath_loop):
    gates, v = operands(family, np.float64)
    chains, tree = CHAINS[:-1], tree_of(CHAINS[:-1])
    exact = mpmath_loop(chains, dict(enumerate(gates)), v)
    found = oracle.answers(tree, gates[list(tree.labels)], v, 80)
    with mpmath.workdps(100):
        for row, rounded, rest, log_oracle_error in zip(
            exact, found.rounded, found.rest, found.log_oracle_errors, strict=True
        ):
            error = mpmath.norm(list(row - rounded - rest))
            assert (
                error <= mpmath.mpf(2) ** log_oracle_error + 1e-31 * mpmath.norm(list(row)) + 1e-320
            )
        assert mpmath.norm(list(exact[3] - found.rounded[3] - found.rest[3])) < 1e-18


def test_the_bound_by_cuts_covers_every_cut():
    gates, v = RANDOM.standard_normal((3, 3, 3)), np.array([2.0, 0, 1])
    chain = RANDOM.integers(3, size=24)

    def part(start, stop):
        return reduce(np.matmul, gates[chain[start:stop][::-1]], np.eye(3))

    def norm(start, stop):
        return np.linalg.norm(part(start, stop), 2)

    worst = [
        max(norm(i, j) * np.linalg.norm(part(0, i) @ v) for i in range(j + 1))
        * max(norm(j, k) * norm(k, 24) for k in range(j, 25))
        for j in range(25)
    ]
    assert 1 <= 2 ** growth.by_cuts([chain], gates, v, 1e-16)[0] / np.mean(worst) < 4


def test_a_scan_passes_on_the_cpu_and_matrix_products_fail_on_a_tpu(unitaries):
    stack = np.stack(list(unitaries(range(2)).values()))
    chains = RANDOM.integers(2, size=(4, 50))

    def scanned(chain):
        return jax.lax.scan(lambda m, gate: (gate @ m, None), jnp.eye(2) + 0j, chain)[0] @ KET

    assert qn.assert_chains_match(jax.vmap(scanned)(stack[chains]), chains, stack, KET)
    with qn.emulate("tpu"), pytest.raises(AssertionError, match=r"(?s)\(emulated\).*bfloat16"):
        qn.assert_chains_match(jax.vmap(scanned)(stack[chains]), chains, stack, KET)


def multi_dot(chains, gates):
    return [np.linalg.multi_dot([np.eye(2), *(gates[name] for name in c), KET]) for c in chains]


@pytest.mark.parametrize("kinds", [None, ["ragged"], ["germ"]])
def test_the_reversed_multi_dot_is_caught_and_shrunk_to_two_gates(kinds):
    gates = {"X90": np.array([[1, -1j], [-1j, 1]]), "Z90": np.diag([1 - 1j, 1 + 1j])}
    gates = {name: gate / math.sqrt(2) for name, gate in gates.items()}
    tried = []

    @settings(report_multiple_bugs=False)
    @given(qst.chains(gates, kinds=kinds, max_length=20))
    def check(chains):
        tried.append(chains)
        qn.assert_chains_match(multi_dot(chains, gates), chains, gates, KET)

    with pytest.raises(AssertionError, match="matches the chains in reversed order"):
        check()
    assert sorted(max(tried[-1], key=len)) == ["X90", "Z90"]


def test_a_failure_shows_the_shortest_wrong_chain(loop):
    gates, v = operands("unitary", np.float32)
    with pytest.raises(AssertionError, match=r"(?s)chain 1: .*length 1: \[0\].*transposed"):
        qn.assert_chains_match(loop(CHAINS, gates.swapaxes(1, 2), v), CHAINS, gates, v)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda vectors: vectors * np.nan, "NaN or infinity"),
        (lambda vectors: vectors + np.inf, "NaN or infinity"),
        (lambda vectors: vectors[:1], r"shape \(1, 2\), not \(8, 2\)"),
        (lambda vectors: vectors[..., None], r"shape \(8, 2, 1\)"),
        (lambda vectors: vectors.real, "over budget"),
        (lambda vectors: vectors[::-1], "over budget"),
        (lambda vectors: None, "not an array of numbers"),
        (lambda vectors: vectors.astype(np.complex64).astype(complex), "single-precision"),
    ],
)
def test_a_broken_result_fails(spoil, message, loop):
    gates, v = operands("unitary", np.float64)
    with pytest.raises(AssertionError, match=f"(?s)^failed.*{message}"):
        qn.assert_chains_match(spoil(loop(CHAINS, gates, v)), CHAINS, gates, v)


@pytest.mark.parametrize(
    ("gate", "times", "reason"),
    [
        (turn(0.7), 10**6, "too wide"),
        (0.5 * turn(0.7), 300, "too small for the dtype"),
    ],
    ids=["long", "underflowing"],
)
def test_a_budget_that_shows_nothing_is_no_pass_even_for_the_right_answer(gate, times, reason):
    chains, gate = [[], [qn.Repeat([0], times)]], gate.astype(np.float32)
    right = [KET, np.linalg.matrix_power(gate.astype(float), times) @ KET]
    with pytest.raises(AssertionError, match=f"^inconclusive.*{reason}"):
        qn.assert_chains_match(right, chains, [gate], KET)
    assert qn.assert_chains_match(right, chains, [gate], KET, atol=1e-6)


@pytest.mark.parametrize(
    ("gate", "times"),
    [
        (turn(0.7) @ [[0.9, 10], [0, 0.9]] @ turn(-0.7), 300),
        (SKEW @ turn(0.7) @ np.linalg.inv(SKEW), budget.MAX_CUT_LENGTH + 1),
    ],
    ids=["ill-conditioned", "too long for the bound by cuts"],
)
def test_within_a_wide_budget_only_an_accurate_result_passes(gate, times):
    chains, gate = [[0], [qn.Repeat([0], times)]], gate.astype(np.float32)
    right = np.linalg.matrix_power(gate.astype(float), times) @ KET
    assert qn.assert_chains_match([gate @ KET, right], chains, [gate], KET)
    for wrong in (0 * right, 1.2 * right):
        with pytest.raises(AssertionError, match=r"^inconclusive.*too wide"):
            qn.assert_chains_match([gate @ KET, wrong], chains, [gate], KET)


def test_a_result_past_the_range_of_the_dtype_fails():
    with pytest.raises(AssertionError, match=r"^failed"):
        qn.assert_chains_match([[1e308]], [[qn.Repeat([0], 10**12)]], [[[3.0]]], [1.0])


def test_integer_arrays_are_held_to_double_precision():
    chains, fibonacci = [[qn.Repeat([0], 60)]], [[[1, 1], [1, 0]]]
    assert qn.assert_chains_match([[2504730781961, 1548008755920]], chains, fibonacci, [1, 0])
    with pytest.raises(AssertionError, match="complex128, inferred"):
        qn.assert_chains_match([[2504730781962, 1548008755920]], chains, fibonacci, [1, 0])


def test_the_dtype_is_the_given_one_then_the_marker_then_the_narrowest(loop):
    gates, v = operands("unitary", np.float32)
    widened = loop(CHAINS, gates, v).astype(complex)
    assert qn.assert_chains_match(widened, CHAINS, gates, v).dtype == "complex64"
    heard = []
    with context.using(dtype="complex128", listener=heard.append):
        with pytest.raises(AssertionError, match="in complex128, on cpu"):
            qn.assert_chains_match(widened, CHAINS, gates, v)
        outcome = qn.assert_chains_match(widened, CHAINS, gates, v, dtype="float32")
    assert [(each.status, each.dtype) for each in heard] == [
        ("failed", "complex128"),
        ("passed", "complex64"),
    ]
    assert 0 < heard[1].error == outcome.error < outcome.budget == heard[1].budget


def test_atol_replaces_the_budget():
    check = [[1.0, 0.5]], [[0]], [np.eye(2)], [1, 0]
    assert qn.assert_chains_match(*check, atol=0.51).error == 0.5
    with pytest.raises(AssertionError, match=r"^failed"):
        qn.assert_chains_match(*check, atol=0.49)
    assert qn.assert_chains_match([[1.0, 0]], *check[1:], atol=0).error == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"chains": [], "vectors": np.zeros((0, 2))}, "no chains"),
        ({"gates": [np.full((2, 2), np.nan)]}, "a gate holds NaN"),
        ({"v": [np.inf, 0]}, "the vector holds NaN or infinity"),
        ({"v": None}, "the vector is not an array"),
        ({"atol": math.nan}, "atol must be"),
        ({"dtype": "bfloat16"}, "give atol"),
        ({"target": "tpu"}, "no float64 hardware"),
    ],
)
def test_bad_arguments_are_errors(change, message):
    arguments = {"vectors": [[1.0, 0]], "chains": [[0]], "gates": [np.eye(2)], "v": [1, 0]}
    with pytest.raises(qn.Error, match=message):
        qn.assert_chains_match(**arguments | change)


def test_exact_products_that_would_not_fit_in_memory_are_refused():
    chains = [[qn.Repeat([0], times)] for times in range(10_000)]
    with pytest.raises(qn.LimitError, match="check fewer chains"):
        qn.assert_chains_match(np.zeros((10_000, 128)), chains, [np.eye(128)], np.ones(128))


def test_a_result_that_is_all_rounding_error_is_inconclusive_and_not_a_fault(loop):
    nilpotent = turn(0.7) @ [[0, 1], [0, 0]] @ turn(-0.7)
    chains = [[0] * length for length in range(1, 40)]
    with pytest.raises(AssertionError, match=r"^inconclusive"):
        qn.assert_chains_match(loop(chains, [nilpotent], KET), chains, [nilpotent], KET)
