"""The keyword options that ``check`` and its kin share."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypedDict, TypeVar, get_args

from qnumcheck.core.wording import listed
from qnumcheck.targets import Target

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")


class CheckOptions(TypedDict, total=False):
    target: str | Target | None
    rtol: float | None
    atol: float
    examples: int | None
    seed: int | None
    framework: str | None


class OptionsWithResult(CheckOptions, total=False):
    result: Any


# Any other is ``None``.
_DEFAULTS = {"atol": 0.0}


def spelled_out(function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """Make each key of a function's ``**options: Unpack[...]`` a keyword with a default.

    ``help`` then lists them, the function always gets them all, and any other is refused.
    """
    signature = inspect.signature(function)
    *own, options = signature.parameters.values()
    keywords = [
        inspect.Parameter(name, options.KEYWORD_ONLY, default=_DEFAULTS.get(name), annotation=kind)
        for name, kind in get_args(options.annotation)[0].__annotations__.items()
    ]
    signature = signature.replace(parameters=[*own, *keywords])
    named = [each.name for each in (*own, *keywords) if each.kind == each.KEYWORD_ONLY]

    @wraps(function)
    def with_defaults(*args: Any, **kwargs: Any) -> Returned:
        __tracebackhide__ = True
        try:
            call = signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(
                f"{function.__name__}() {error}. Its keywords are {listed(named)}; "
                "pass the function and its own arguments by position"
            ) from None
        call.apply_defaults()
        return function(*call.args, **call.kwargs)

    vars(with_defaults)["__signature__"] = signature
    return with_defaults
