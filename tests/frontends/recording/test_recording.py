"""The shared part of the recorders, driven by hand as the smallest possible front end."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import qnumcheck as qn
from qnumcheck.accuracy.comparison import Tolerance
from qnumcheck.accuracy.replay.call import CheckedCall
from qnumcheck.accuracy.verdict import Judgement
from qnumcheck.frontends.recording.front_end import RecordingFrontEnd
from qnumcheck.frontends.recording.memory import Memory
from qnumcheck.targets import resolve_target


class ByHand(RecordingFrontEnd):
    """Its function takes the front end itself, and calls ``do`` for each of NumPy's functions."""

    framework = "numpy"

    def __init__(self, function):
        self.function = function

    def arrays(self, arguments):
        return [np.array(x) for x in arguments]

    def record(self, recorder, arguments, arrays):
        self.recorder, self.memory = recorder, Memory(recorder)
        given = [x.copy() for x in arrays]
        for array, own in zip(arrays, given, strict=True):
            self.memory.write(own, recorder.argument(array))
        return self.memory.read(np.asarray(self.function(self, *given)))

    def do(self, name, *args, out=None, **kwargs):
        values = [self.memory.read(x) if isinstance(x, np.ndarray) else x for x in args]
        result = np.array(getattr(np, name)(*args, **kwargs))
        twin = getattr(jnp, name, None)
        [value] = self.recorder.apply(name, twin, values, kwargs, [result.copy()])
        if out is not None:
            out[...], result = result, out
        self.memory.write(result, value)
        return result

    def item(self, array):
        self.recorder.left(self.memory.read(array))
        return array.item()


def judged(function, *arguments):
    front_end = ByHand(function)
    with np.errstate(all="ignore"):
        capture, arrays = front_end(arguments)
        call = CheckedCall(capture, arrays, front_end.narrowed(arguments, capture, arrays))
        judgement = Judgement(call, Tolerance(resolve_target(None), None, 0.0, 0))
        return judgement, judgement.blame()


def test_a_cancellation_gets_its_rule_and_leaves_the_settings_alone():
    judgement, blame = judged(lambda f, t: f.do("subtract", 1, f.do("cos", t)), np.float32(1e-3))
    assert (judgement.verdict, blame[0].hazard) == ("unstable", "one-minus-cos")
    assert judgement.outputs[0].exact == pytest.approx(
        2 * math.sin(float(np.float32(1e-3)) / 2) ** 2
    )
    assert not jax.config.jax_enable_x64


def test_the_value_and_the_error_are_the_frameworks_own():
    p = np.full((2**17, 2), 0.1, np.float32)
    judgement, blame = judged(lambda f, p: f.do("sum", p, axis=0, keepdims=True), p)
    assert np.array_equal(judgement.outputs[0].value, p.sum(0, keepdims=True))
    assert "reduce_sum" in blame[0].cause


def test_a_python_number_is_replayed_as_it_was_written():
    judgement, _ = judged(lambda f, x: f.do("multiply", x, 0.1), np.float32(3))
    assert judgement.outputs[0].exact == 3 * 0.1


def test_views_and_writes_are_followed_through_complex_memory():
    def function(f, z):
        buffer = np.ones((2, 3), complex)
        f.do("exp", z, out=buffer[0, ::2])
        f.do("square", buffer.real[0], out=buffer.imag[1])
        return f.do("multiply", buffer.T[::-1], z)

    z = np.array([0.3 + 1j, -2j])
    judgement, _ = judged(function, z)
    assert judgement.verdict == "accurate", list(judgement.notes())
    assert len({x.name for x in judgement.call.capture.program.steps} & {"exp", "square"}) == 2


@pytest.mark.parametrize("t", [0.0, 1e-9, 0.5])
def test_work_out_of_sight_is_no_pass(t):
    def function(f, t):
        return f.do("add", t, 1 - math.cos(f.item(t)))

    judgement, _ = judged(function, t)
    assert judgement.verdict == "unchecked"
    assert f"leaves the record at {__file__}" in next(judgement.notes())


def test_branches_validation_and_randomness_are_no_escapes():
    random = np.random.default_rng(0)

    def function(f, t):
        noisy = f.do("add", t, random.random())
        assert abs(f.item(t) - 0.5) < 1e-9
        return f.do("multiply", noisy, 2.0 if f.item(f.do("less", t, 1)) else 3.0)

    assert judged(function, 0.5)[0].verdict == "accurate"


def test_a_decision_that_rounding_changed_is_no_pass():
    def function(f, t):
        return f.do("exp" if f.item(f.do("less", f.do("cos", t), 1)) else "sin", t)

    assert judged(function, np.float32(0.1))[0].verdict == "accurate"
    judgement, blame = judged(function, np.float32(1e-5))
    assert (judgement.verdict, blame[0].hazard) == ("unchecked", "rounded-branch")


def test_an_operation_with_no_twin_matters_only_if_it_is_needed():
    def unused(f, x):
        f.do("asfortranarray", x)
        return f.do("exp", x)

    assert judged(unused, np.ones(2))[0].verdict == "accurate"
    judgement, _ = judged(lambda f, x: f.do("asfortranarray", x), np.ones(2))
    assert f"asfortranarray at {__file__}" in next(judgement.notes())


def test_a_function_that_raises_is_refused():
    with pytest.raises(qn.Error, match=r"raised ZeroDivisionError at .*test_recording.py:\d+"):
        judged(lambda f, x: 1 / 0, 1.0)


@pytest.mark.parametrize(
    ("framework", "places"),
    [
        ("numpy", lambda x: x.argsort()),
        ("torch", lambda x: x.argsort(descending=True)),
        ("torch", lambda x: x.topk(40).indices),
    ],
)
def test_ties_in_a_sort_go_as_the_framework_had_them_and_rounding_still_shows(framework, places):
    array = pytest.importorskip(framework).asarray
    levels = np.random.default_rng(0).integers(1, 4, 100).astype(np.float32)
    assert qn.check(lambda x: x[0] * places(x), array(levels)).ok
    # Adding 1e9 makes ties of levels that differ.
    assert not qn.check(lambda x: x[0] * places(x + 1e9), array(levels)).ok
