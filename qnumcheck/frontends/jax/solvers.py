"""The equations of a solver that steer, guard or display it, known by where they were written.

An adaptive solver sizes its steps by an estimate of its error, which is partly rounding noise. Left
to itself, a replay would take other steps, and differ by the solver's tolerance though no digit was
lost. So it takes the steps that JAX took, and computes each of them exactly.
"""

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from qnumcheck import jax_internals
from qnumcheck.program.steps import Step
from qnumcheck.program.types import is_float

_IN_DIFFRAX = r"/diffrax/_.*:(?!.*_outer_cond_fn)"  # Whether an event occurs is up to the state.
_IN_ODEINT = r"/jax/experimental/ode\.py:"
_TESTS = re.compile(rf"{_IN_DIFFRAX}|{_IN_ODEINT}")
_OUTCOME = [("equinox", "Enumeration.where"), ("diffrax", "loop")]
_STEERING = {
    **dict.fromkeys(("eq", "ge", "le", "lt"), _TESTS),
    # odeint's only one stops at a step that has underflowed, which is no choice.
    "gt": re.compile(_IN_DIFFRAX),
    # The number of steps of a constant size, and the end of the next adaptive one.
    "ceil": re.compile(_IN_DIFFRAX),
    "add": re.compile(r"/diffrax/_.*:PIDController\.(init|adapt_step_size)$"),
    # The size of the first step, and of the next.
    "min": re.compile(rf"{_IN_ODEINT}initial_step_size$"),
    "mul": re.compile(rf"{_IN_ODEINT}optimal_step_size$"),
}


def steers(equation: Any) -> bool:
    """Tell whether an equation chooses a step's size, or tests a time or an error estimate."""
    place = _STEERING.get(equation.primitive.name)
    return bool(place and is_float(equation.invars[0].aval) and place.search(_origin(equation)))


def gives_outcome(equation: Any) -> bool:
    """Tell whether this is where diffrax settles the ``result`` of a solve, read or not."""
    if equation.params.get("name") != "_where" or "diffrax" not in sys.modules:
        return False
    frames = jax_internals.frames(equation.source_info)[:2]
    return [(Path(x.file).parent.name, x.function) for x in frames] == _OUTCOME


def gave_up(step: Step, visits: Sequence[Sequence[Any]]) -> bool:
    """Tell whether a followed step is an outcome, and was ever neither a success nor an event."""
    if not (step.steers_solver and step.function == "where"):
        return False
    known = sys.modules["diffrax"].RESULTS
    ends = jax.tree.leaves([known.successful, known.event_occurred])
    return not all(np.isin(outcome, ends).all() for [outcome] in visits)


def is_display(equation: Any) -> bool:
    """Tell whether this is a callback of a progress meter, whose result only numbers the meter."""
    is_callback = equation.primitive.name in ("io_callback", "pure_callback")
    return is_callback and "/diffrax/_progress_meter.py:" in _origin(equation)


def is_guard(equation: Any) -> bool:
    """Tell whether this ``cond`` is Equinox's ``error_if``, whose second branch only raises."""
    return any(
        inner.primitive.name == "pure_callback" and "/equinox/_errors.py:" in _origin(inner)
        for inner in equation.params["branches"][-1].eqns
    )


def _origin(equation: Any) -> str:
    return jax_internals.written_in(equation.source_info)
