import inspect

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import qnumcheck as qn
from qnumcheck import jax_internals
from qnumcheck.emulation import Log, ReducedProduct, arithmetic
from qnumcheck.targets import get_target


def here():
    return inspect.currentframe().f_back.f_lineno


def lines(entries):
    assert {entry.file for entry in entries} <= {__file__}
    return [entry.line for entry in entries]


def test_a_product_is_listed_with_its_shapes_line_and_cure():
    a, b = jnp.ones((3, 4), jnp.complex64), jnp.ones((4, 5), jnp.complex64)
    with qn.emulate("gpu") as log:
        _, line = a @ b, here()
    headline, product, cure = str(log).splitlines()
    assert headline == "Emulated gpu: 1 product ran below float32."
    assert product == f"  {__file__}:{line}: complex64 (3, 4) by (4, 5) in TF32"
    assert '"jax_default_matmul_precision", "highest"' in cure


def test_equal_products_are_listed_once_for_each_line_eager_or_compiled(telltale):
    first = here() + 3

    def work(a):
        for _ in range(3):
            a = a @ a
        a = a @ a
        return lax.scan(lambda c, _: (jnp.einsum("ij,jk", c, c), None), a, length=2)[0]

    for function in (work, jax.jit(work)):
        with qn.emulate("tpu") as log:
            function(telltale)
        assert lines(log.products) == [first + 1, first + 2, first + 3]


def test_each_block_lists_what_ran_in_it_even_from_the_cache(telltale):
    one, line_of_one = jax.jit(lambda a: a @ a), here()
    other, line_of_other = jax.jit(lambda a: a @ a.T), here()
    with qn.emulate("tpu"):
        ahead_of_time = one.lower(telltale).compile()
    for function, line in [
        (one, line_of_one),
        (other, line_of_other),
        (ahead_of_time, line_of_one),
    ] * 2:
        with qn.emulate("tpu") as log:
            for _ in range(3):
                function(telltale)
        assert lines(log.products) == [line]


def test_inner_blocks_feed_outer_logs_and_not_the_reverse(telltale):
    with qn.emulate("tpu") as outer:
        telltale @ telltale
        with qn.emulate("gpu") as inner:
            jnp.ones((8, 8)) @ jnp.ones((8, 8))
        with qn.emulate("tpu") as idle:
            pass
    assert [product.arithmetic for product in outer.products] == ["1 bfloat16 pass", "TF32"]
    assert [product.arithmetic for product in inner.products] == ["TF32"]
    assert not idle.ran


def test_ran_is_right_from_the_cache_and_for_work_done_while_tracing(telltale):
    @jax.jit
    def function(a):
        with jax.ensure_compile_time_eval():
            constant = jnp.sin(jnp.float32(0.3)) * 2
        return a + constant

    for _ in range(3):
        with qn.emulate("tpu") as log:
            assert not log.ran
            for _ in range(3):
                function(telltale)
        assert log.ran
        assert log.computed


def test_an_unlisted_block_emulates_and_hides_nothing_from_other_logs(telltale):
    first = jax.jit(lambda a: a @ a)
    second = jax.jit(lambda a: a @ a.T)

    def work():
        with arithmetic(None, "tpu") as log:
            assert {function(telltale).tolist()[0][0] for function in [first, second] * 2} == {1}
        assert log.computed
        assert not log.products

    work()
    work()
    with qn.emulate("tpu") as outer:
        work()
    assert len(outer.products) == 2


def test_numpy_work_is_not_taken_for_emulated(telltale):
    with qn.emulate("tpu") as log:
        result = np.ones((2, 2)) @ np.ones((2, 2))
        jax.jit(jnp.matmul).lower(telltale, telltale)
        assert str(log) == "Nothing was emulated for tpu-v5e: no JAX computation ran."
        for _ in range(3):
            jnp.asarray(result, jnp.complex64).reshape(-1)
        assert (log.ran, log.computed) == (True, False)
        assert str(log).startswith("Nothing was emulated")
        telltale + telltale
    assert log.computed


def test_a_function_compiled_outside_is_not_taken_for_emulated(telltale):
    native = jax.jit(jnp.matmul).lower(telltale, telltale).compile()
    native(telltale, telltale)
    with qn.emulate("tpu") as log:
        native(telltale, telltale)
    assert not log.ran
    assert "compiled ahead of time" in str(log)


@pytest.mark.parametrize(
    ("work", "words"),
    [
        (lambda a: jnp.fft.fft(a), "fft"),
        (lambda a: jnp.linalg.cholesky(a), "cholesky (factorisation)"),
        (lambda a: jnp.exp(a.astype(jnp.bfloat16)), "exp (function of bfloat16)"),
        (lambda a: jnp.sqrt(a * 1j), "sqrt (function of complex64)"),
        (lambda a: jax.pure_callback(np.sin, a, a), "pure_callback"),
    ],
)
def test_what_is_not_modelled_is_named(work, words, telltale):
    with qn.emulate("tpu") as log:
        work(telltale)
    (entry,) = log.unmodelled
    assert words in entry.operation
    assert lines([entry]) == [work.__code__.co_firstlineno]
    assert str(entry) in str(log)


def test_a_check_names_what_was_not_modelled_though_it_passes(telltale):
    for _ in range(2):
        diagnosis = qn.check(lambda a: jnp.fft.fft(a), telltale, target="tpu")
        assert diagnosis.ok
        assert "Not modelled for tpu-v5e, so computed as the CPU does: fft" in str(diagnosis)


def test_an_approximate_function_is_listed_with_its_line(telltale):
    with qn.emulate("tpu") as log:
        _, line = jnp.tanh(telltale), here()
    assert [(x.function, x.ulps, x.line) for x in log.functions] == [("tanh", 1365.5, line)]
    assert "worst-case model" in str(log)


def test_a_file_name_stays_text():
    log = Log(get_target("tpu"), ran=True, computed=True)
    log.add(ReducedProduct(((2, 2), (2, 2)), "float32", "TF32", "nothing", "a\x1b[2J\n.py", 1))
    assert r"a\x1b[2J\n.py:1" in str(log)


def test_an_equation_knows_the_frames_of_the_user(telltale):
    def inner(a):
        return jnp.sin(a), here()

    found = []

    def outer(a):
        value, line = inner(a)
        found.extend([(line, "inner"), (here() - 1, "outer")])
        return value

    (equation,) = jax.make_jaxpr(outer)(telltale).eqns
    frames = jax_internals.frames(equation.source_info)[:2]
    assert [(frame.line, frame.function.split(".")[-1]) for frame in frames] == found
