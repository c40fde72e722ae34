"""Where the custom derivative rules of a traced function are."""

import linecache
import re
from collections.abc import Iterator
from functools import cache
from itertools import chain
from typing import Any

import jax
import jax.scipy.special
from jax.extend import core

from qnumcheck import jax_internals
from qnumcheck.core.frames import Frame, innermost

#: The primitives that hold a rule, and the parameter that does.
RULES = {"custom_jvp_call": "jvp_jaxpr_fun", "custom_vjp_call": "bwd"}
_DEFINITION = re.compile(r"(?P<function>.+?) at (?P<file>.+):(?P<line>\d+)")


def definition(equation: Any) -> Frame | None:
    """Return the first line of the rule that an equation holds, unless that is JAX's own."""
    found = _DEFINITION.match(
        jax_internals.definition(equation.params[RULES[equation.primitive.name]])
    )
    if found is None or jax_internals.is_jax_file(found["file"]):
        return None
    return Frame(found["file"], int(found["line"]), found["function"])


def applied_rules(jaxpr: Any) -> list[Frame]:
    """Return the lines that call a function whose custom rule has become part of a jaxpr."""
    return list(dict.fromkeys(filter(None, _applied(jaxpr, ()))))


def _applied(jaxpr: Any, outer: tuple[Any, ...]) -> Iterator[Frame | None]:
    """Autodiff puts a rule's equations in the place of the call, under the call's traceback."""
    for equation in jaxpr.eqns:
        sources, name = (equation.source_info, *outer), equation.primitive.name
        calls = jax_internals.custom_calls(equation.source_info)
        if call := calls[-1] if len(calls) > (name in RULES) else None:
            frames = [*call.frames, *(f for each in outer for f in jax_internals.frames(each))]
            if call.is_outside_jax or (call.is_outside_jax is None and not _names_jax(frames[:1])):
                own = jax_internals.frames(equation.source_info)
                yield innermost(chain(frames, own, jax_internals.calling_frames()))
        if name not in RULES:
            for inner in core.jaxprs_in_params(equation.params):
                yield from _applied(inner, sources)


def _names_jax(callers: list[Frame]) -> bool:
    """Under ``jit`` a rule leaves no frame, so JAX's own, such as relu's, go by their names."""
    lines = (
        linecache.getline(frame.file, frame.line).encode()[frame.column :] for frame in callers
    )
    called = (re.match(rb"(?:\w+\.)*(\w+)\(", line) for line in lines)
    return any(found and found[1].decode() in _own_names() for found in called)


@cache
def _own_names() -> set[str]:
    modules = jax.nn, jax.numpy, jax.scipy.special
    return {name for x in modules for name, f in vars(x).items() if isinstance(f, jax.custom_jvp)}
