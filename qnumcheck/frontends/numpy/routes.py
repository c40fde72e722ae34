"""The way in which the observer treats each function of the libraries that are loaded."""

import inspect
import sys
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import wrapt

from qnumcheck.frontends.numpy.twins import TWINS
from qnumcheck.frontends.recording.recorder import Twin

_WAYS = {
    "convert": "array asanyarray asarray ascontiguousarray asfortranarray copy",
    "create": "empty empty_like zeros",
    "move": "block concatenate",
    "copy_to": "copyto",
    "decide": "count_nonzero",
    "call": """can_cast iscomplexobj may_share_memory min_scalar_type ndim result_type shape
        shares_memory size""",
    "leave": "array2string array_repr array_str save savetxt savez savez_compressed",
}
# NumPy asks no argument of these for its leave, or does not look into a list.
_UNASKED = f"{_WAYS['convert']} {_WAYS['create']} dot max mean min prod std sum var vdot".split()
# SciPy has written these on top of functions that have twins.
_COMPOSITE = """bandwidth block_diag circulant coshm cosm diagsvd find_best_blas_type get_blas_funcs
    get_lapack_funcs hankel khatri_rao kron null_space orth pinv polar sinhm sinm tanhm tanm
    toeplitz"""
_PATCHED = ("cmath", "math", "scipy.linalg", "scipy.special")


@dataclass(frozen=True)
class Route:
    """``way`` is a method of the observer. A function that ``is_patched`` is replaced by name."""

    name: str
    way: str
    twin: Twin | None = None
    is_patched: bool = False


def routes() -> dict[Any, Route]:
    rows: dict[tuple[str, str], tuple[str, Twin | None]] = {}
    for name in getattr(sys.modules.get("scipy.linalg"), "__all__", ()):
        if inspect.isfunction(_found("scipy.linalg", name)) and name not in _COMPOSITE.split():
            rows["scipy.linalg", name] = "compute", None
    rows |= {("numpy", name): (way, None) for way, names in _WAYS.items() for name in names.split()}
    rows |= {key: ("compute", twin) for key, twin in TWINS.items()}
    found = {}
    for (module, name), (way, twin) in rows.items():
        if function := _found(module, name):
            is_ufunc = isinstance(function, np.ufunc)
            is_patched = module in _PATCHED or (module == "numpy" and name in _UNASKED)
            full_name = f"{module.partition('._')[0]}.{name}"
            found[function] = Route(full_name, way, twin, is_patched and not is_ufunc)
    return found


def _found(module: str, name: str) -> Any:
    """Return a function itself, though another thread may have it patched."""
    function = reduce(
        lambda x, part: getattr(x, part, None), name.split("."), sys.modules.get(module)
    )
    return function.__wrapped__ if isinstance(function, wrapt.CallableObjectProxy) else function
