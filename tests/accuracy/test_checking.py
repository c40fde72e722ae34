"""The verdicts, the report and the refusals of ``check``."""

import pydoc

import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import optax
import pytest
from jax import lax
from jax.experimental.ode import odeint
from jax.scipy.linalg import expm

import qnumcheck as qn
from qnumcheck.accuracy import checking
from qnumcheck.core import context

X = np.array([[0, 1], [1, 0]])
SMALL = float(np.float32(1e-4))


def einsum(a, b, precision=None):
    return jnp.einsum("bil,bih->blh", a, b, precision=precision)


@pytest.fixture(scope="module")
def operands():
    random = np.random.default_rng(0)
    return [random.normal(size=(10, 512, n)).astype(np.float32) for n in (20, 1024)]


def error_by_mpmath(diagnosis, a, b):
    batch, row, column = index = diagnosis.worst.index
    with mpmath.workdps(40):
        truth = mpmath.fdot(a[batch, :, row].tolist(), b[batch, :, column].tolist())
        return float(abs(diagnosis.worst.value[index].item() - truth))


@pytest.mark.parametrize(("target", "precision"), [("cpu", None), ("tpu-v5e", "highest")])
def test_a_large_einsum_is_accurate_in_float32(operands, target, precision):
    diagnosis = qn.check(einsum, *operands, precision, target=target)
    assert diagnosis.verdict == "accurate"
    assert diagnosis.error == pytest.approx(error_by_mpmath(diagnosis, *operands))


def test_a_tpus_default_product_is_unstable_at_its_line(operands, blamed):
    diagnosis = qn.check(einsum, *operands, target="tpu-v5e")
    assert diagnosis.verdict == "unstable"
    assert diagnosis.error == pytest.approx(error_by_mpmath(diagnosis, *operands))
    assert blamed(diagnosis)[0].startswith("return jnp.einsum")
    assert "bfloat16" in diagnosis.blame[0].cause
    assert "tpu-v5e (emulated)" in str(diagnosis)


def test_a_tolerance_finer_than_float32_is_called_that(operands):
    diagnosis = qn.check(einsum, *operands, atol=1e-5, rtol=0)
    assert not diagnosis
    assert "no float32 device can be expected to meet a tolerance of 1.0e-05" in str(diagnosis)


def test_a_tpus_tanh_is_blamed_on_the_device():
    x = np.linspace(-2, 2, 200, dtype=np.float32)
    with qn.emulate("tpu-v5e"):
        diagnosis, values = qn.check(jnp.tanh, x), jnp.tanh(x).tolist()
    error = max(abs(y - mpmath.tanh(t)) for t, y in zip(x.tolist(), values, strict=True))
    assert (diagnosis.verdict, diagnosis.error) == ("unstable", pytest.approx(float(error)))
    assert "the device's approximate tanh" in diagnosis.blame[0].cause
    assert diagnosis.blame[0].file == __file__
    assert qn.check(jnp.tanh, x).ok


def test_the_half_angle_formula_is_accurate():
    diagnosis = qn.check(lambda t: jnp.sin(t / 2) ** 2, 1e-4)
    assert diagnosis.ok
    assert diagnosis.blame == []
    assert diagnosis.worst.exact == pytest.approx(
        float(mpmath.sin(SMALL / 2) ** 2), rel=1e-9, abs=0
    )


def test_a_huge_angle_is_ill_conditioned():
    diagnosis = qn.check(lambda t: jnp.sin(1e5 * t), 0.3)
    assert diagnosis.verdict == "ill-conditioned"
    assert diagnosis.worst.exact == pytest.approx(float(mpmath.sin(1e5 * float(np.float32(0.3)))))


@pytest.mark.parametrize("seed", range(4))
def test_a_difference_of_close_arguments_is_ill_conditioned_whatever_the_signs(seed):
    diagnosis = qn.check(lambda a, b: 1.1 * a - 1.1 * b, 1.000001, 1.0, seed=seed)
    assert diagnosis.verdict == "ill-conditioned"


def rotation(t):
    generator = -0.5j * t * X
    unitary = expm(generator)
    return unitary[0, 0].real


@pytest.mark.slow
@pytest.mark.parametrize(
    ("function", "truth"), [(rotation, mpmath.cos(500)), (jax.grad(rotation), -mpmath.sin(500) / 2)]
)
def test_expm_of_a_long_rotation_is_blamed(function, truth, blamed):
    diagnosis = qn.check(function, 1000.0)
    assert diagnosis.verdict == "unstable"
    assert diagnosis.worst.exact == pytest.approx(float(truth))
    assert blamed(diagnosis)[0] == "unitary = expm(generator)"
    assert diagnosis.blame[0].rule == "QNC803 jax-expm-rotation"
    assert qn.check(function, 1.0).ok


@pytest.mark.parametrize(("t", "x64"), [(1e-12, False), (1e-100, True)])
def test_a_term_that_two_precisions_would_both_lose_is_not_lost(t, x64):
    with jax.enable_x64(x64):
        diagnosis = qn.check(lambda t: 1 + jnp.maximum(1 - jnp.cos(t), 0) / t / t, t)
    assert (diagnosis.verdict, diagnosis.error) == ("unstable", pytest.approx(0.5))


def test_a_product_below_the_range_of_a_double_is_not_lost():
    diagnosis = qn.check(lambda p: 1 - jnp.prod(p) ** (1 / 2048), np.full(2048, 0.5))
    assert (diagnosis.verdict, diagnosis.error) == ("unstable", pytest.approx(0.5))


def test_an_exact_zero_is_judged_against_its_terms():
    def defect(a):
        q = jnp.linalg.qr(a)[0]
        return q @ q.T - jnp.eye(8)

    a = np.random.default_rng(0).normal(size=(8, 8))
    diagnosis = qn.check(defect, a)
    assert (diagnosis.verdict, diagnosis.worst.scale) == ("accurate", pytest.approx(1))
    assert diagnosis.error > 0
    assert qn.check(defect, a, target="tpu").verdict == "unstable"


@pytest.mark.parametrize("x64", [False, True])
def test_the_choice_of_degenerate_eigenvectors_is_no_error(x64):
    def levels(strength):
        return jnp.linalg.eigh(strength * jnp.ones((4, 4)) * jnp.exp(1j * (ramp[:, None] - ramp)))

    with jax.enable_x64(x64):
        ramp = jnp.arange(4.0)
        assert qn.check(jax.jit(levels), 0.7).ok


def test_a_gradient_beside_degenerate_levels_is_found_as_a_limit():
    def weight(t):
        v = jnp.array([jnp.cos(t), jnp.sin(t) * 0.6, jnp.sin(t) * 0.8])
        return jnp.linalg.eigh(-jnp.outer(v, v))[1][0, 0] ** 2

    with jax.enable_x64():
        diagnosis = qn.check(jax.grad(weight), 0.4)
    assert diagnosis.ok
    assert diagnosis.worst.exact == pytest.approx(-np.sin(0.8))


def test_an_optax_step_is_accurate():
    optimiser = optax.adam(0.01)

    @jax.jit
    def step(parameters, state):
        slopes = jax.grad(lambda p: jnp.sin(p["w"]).sum() * p["b"])(parameters)
        updates, state = optimiser.update(slopes, state)
        return optax.apply_updates(parameters, updates), state

    parameters = {"w": jnp.array([0.5, 2.0]), "b": jnp.array(1.5)}
    diagnosis = qn.check(step, parameters, optimiser.init(parameters))
    assert diagnosis.ok
    exact = {output.name: output.exact for output in diagnosis.outputs}
    assert exact["result[0]['w']"] == pytest.approx([0.49, 2.01])


def test_a_function_that_draws_random_numbers_is_accurate():
    key = jax.random.key(0)
    diagnosis = qn.check(lambda key, width: width * jax.random.normal(key, (9,)), key, 0.5)
    assert diagnosis.ok
    np.testing.assert_allclose(diagnosis.worst.exact, jax.random.normal(key, (9,)) / 2, rtol=1e-5)


def test_the_result_under_test_is_the_compiled_one_for_a_jitted_function():
    def restore(x):
        return (x + 1e6) - 1e6

    for function in (restore, jax.jit(restore)):
        assert qn.check(function, 0.3).worst.value == function(jnp.float32(0.3))


def test_settings_among_the_arguments_are_passed_as_they_are():
    def nested(x, times, name):
        for _ in range(times):
            x = getattr(jnp, name)(x)
        return x

    assert qn.check(nested, 0.5, 2, "sin").worst.exact == pytest.approx(np.sin(np.sin(0.5)))


def test_the_default_tolerance_follows_the_narrowest_float():
    diagnosis = qn.check(lambda x: x.astype(jnp.float32) * 1, jnp.bfloat16(1))
    assert diagnosis.tolerance == pytest.approx(2 ** (-7 * 2 / 3))


def test_a_wrong_index_among_the_outputs_fails():
    assert not qn.check(lambda t: (t, jnp.argmax(jnp.array([jnp.cos(t), 1.0]))), 1e-4)


def test_a_callback_is_unchecked_and_named(blamed):
    diagnosis = qn.check(lambda x: jax.pure_callback(np.sin, x, x), 1.0)
    assert (diagnosis.verdict, bool(diagnosis)) == ("unchecked", False)
    assert "pure_callback" in diagnosis.blame[0].cause
    assert "jax.pure_callback" in blamed(diagnosis)[0]


def test_a_result_computed_before_tracing_is_unchecked():
    assert qn.check(lambda: 1 - np.cos(1e-9)).verdict == "unchecked"


def test_the_report_gives_the_value_the_exact_value_and_the_digits():
    report = str(qn.check(lambda t: {"loss": 1 - jnp.cos(t)}, 2**-12))
    row = next(line for line in report.splitlines() if "result['loss']" in line).split()
    assert row[1:4] == ["0", "2.9802322e-08", "0.0"]
    assert report.startswith("<lambda> is unstable on cpu in float32")


def test_assert_accurate_raises_the_report_and_announces_once():
    heard = []
    with context.using(listener=heard.append):
        assert qn.assert_accurate(jnp.sin, 1.0).ok
        with pytest.raises(AssertionError, match="cancellation"):
            qn.assert_accurate(lambda t: 1 - jnp.cos(t), 1e-4)
    assert [measurement.status for measurement in heard] == ["accurate", "unstable"]


def test_only_a_long_check_shows_progress(capsys, monkeypatch):
    monkeypatch.setattr(checking, "PATIENCE", 1000)
    qn.check(jnp.sin, 1.0)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(checking, "PATIENCE", 0)
    qn.check(jnp.sin, 1.0)
    assert capsys.readouterr() == ("", "qnumcheck: replaying with 53 bits 0%\n")


@pytest.mark.parametrize(
    ("function", "argument", "error", "words"),
    [
        (lambda x: jnp.sin(x if x > 0 else -x), 1.0, qn.UsageError, "(?s)TracerBool.*lax.cond"),
        (lambda x: np.sin(jnp.cos(x)), 1.0, qn.UsageError, "(?s)TracerArray.*Hint: .*jax.numpy"),
        (lambda x: x > 0, 1.0, qn.UsageError, "no floating-point output"),
        (jnp.sin, {"w": np.r_[1, np.nan]}, qn.UsageError, r"argument 1\['w'\] holds NaN"),
        ("sin", 1.0, qn.UsageError, "must be a function"),
        (
            lambda x: lax.while_loop(lambda v: v > 0, jnp.abs, x),
            1.0,
            qn.LimitError,
            "100,000 steps",
        ),
        (lambda x: lax.fori_loop(0, 10**9, lambda _, v: v + 1, x), 1.0, qn.LimitError, "1,000,000"),
        (lambda x: jnp.full((10**5, 10**5), x).sum(), 1.0, qn.LimitError, "20,000,000"),
        (lambda x: jnp.linalg.eigh(x * jnp.eye(4000)), 1.0, qn.LimitError, "units of work"),
    ],
)
@pytest.mark.parametrize("entry", [qn.check, qn.evaluate])
def test_bad_input_is_refused_with_its_cause(entry, function, argument, error, words):
    with pytest.raises(error, match=words):
        entry(function, argument)


@pytest.mark.parametrize(
    "options", [{"rtol": -1}, {"atol": np.nan}, {"examples": 0}, {"seed": "1"}, {"target": "tup"}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(qn.UsageError, match=next(iter(options))):
        qn.check(jnp.sin, 1.0, **options)


def test_an_array_too_large_for_mpmath_is_refused():
    with pytest.raises(qn.LimitError, match="6,000,000"):
        qn.evaluate(lambda x: jnp.full(10**7, x).sum(), 1.0)


@pytest.mark.slow
def test_a_constant_that_jax_has_cached_in_another_width_is_no_obstacle():
    rates = np.array([1.0, 2.0])

    def decay(w):
        return odeint(lambda y, _: -(w + rates) * y, jnp.ones(2), jnp.array([0, 1.0]))

    with jax.enable_x64():
        jax.make_jaxpr(decay)(0.5)
    assert qn.check(decay, 0.5).ok


def test_checking_from_inside_a_transformation_is_refused():
    with pytest.raises(qn.UsageError, match="inside jax"):
        jax.jit(lambda x: qn.check(jnp.sin, x))(1.0)


def test_a_numpy_constant_has_all_its_digits_after_x64_is_switched_on():
    gate = np.array([[0.6, -0.8], [0.8, 0.6]])
    turned = jax.jit(lambda psi: gate @ psi)
    assert qn.check(turned, jnp.array([1.0, 0]))
    with jax.enable_x64():
        assert qn.assert_accurate(turned, jnp.array([1.0, 0])).worst.value.tolist() == [0.6, 0.8]


@pytest.mark.parametrize("name", ["check", "check_gradient", "assert_stable", "repair"])
def test_help_lists_the_options_and_another_is_refused(name):
    function = getattr(qn, name)
    assert "atol: float = 0.0" in pydoc.plain(pydoc.render_doc(function))
    with pytest.raises(TypeError, match=rf"^{name}\(\) got an unexpected keyword argument 'tol'"):
        function(jnp.sin, 1.0, tol=1e-3)
