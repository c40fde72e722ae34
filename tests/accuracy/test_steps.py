"""A program is plain data."""

import linecache
import pickle

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.linalg import expm, sqrtm

from qnumcheck.frontends.jax.tracing import Tracer
from qnumcheck.jax_internals import HELPERS


def decay(t):
    def step(total, rate):
        return total + lax.cond(t > 0, jax.nn.relu, jnp.cos, t * rate), None

    return lax.scan(step, 0.0, jnp.arange(3.0)[::-1])[0]


def test_a_program_survives_pickling_which_an_equation_does_not():
    program = Tracer(decay)([0.5])[0].program
    copy = pickle.loads(pickle.dumps(program))
    assert [step.name for step in copy.walk()] == [step.name for step in program.walk()]


def test_a_step_knows_the_columns_of_its_expression():
    [step] = (step for step in Tracer(decay)([0.5])[0].program.walk() if step.name == "mul")
    frame = step.frames[0]
    assert linecache.getline(frame.file, frame.line)[frame.column : frame.end_column] == "t * rate"


def test_the_helpers_of_the_matrix_functions_still_have_their_names():
    program = Tracer(lambda a: (expm(a), sqrtm(a)))([jnp.eye(2)])[0].program
    assert set(HELPERS.values()) <= {step.function for step in program.walk()}
