"""The CPU beside the emulated device, for a script that compares the two.

On a machine with an accelerator ``jax.devices()`` and ``jax.devices("cpu")`` differ. Here the
second is given a CPU client of its own, so that JAX itself tracks which work belongs to which.
"""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import jax

from qnumcheck.jax_internals import new_cpu_client
from qnumcheck.targets.table import Target

_PLATFORMS = {"gpu": ("gpu", "cuda"), "tpu": ("tpu",)}


class _DefaultBackend(str):
    """The answer of ``jax.default_backend()``, which reads "cpu" but means the emulated device."""


@cache
def _client() -> Any:
    return new_cpu_client()


def install(beside_host: Callable[[], Target | None]) -> None:
    """Make JAX's lists of devices tell the two apart, while ``beside_host`` gives a target."""

    def listing(native: Callable[..., Any], position: int) -> Callable[..., Any]:
        @wraps(native)
        def devices(*args: Any, **kwargs: Any) -> Any:
            backend = args[position] if len(args) > position else kwargs.get("backend")
            if (target := beside_host()) is not None and type(backend) is str:
                if backend == "cpu":
                    return _client().devices()
                if backend in _PLATFORMS.get(target.name[:3], ()):
                    return native()
            return native(*args, **kwargs)

        return devices

    @wraps(native_default := jax.default_backend)
    def default_backend() -> str:
        return _DefaultBackend(native_default()) if beside_host() else native_default()

    vars(jax).update(
        devices=listing(jax.devices, 0),
        local_devices=listing(jax.local_devices, 1),
        default_backend=default_backend,
    )


def is_chosen(backend: Any) -> bool:
    """Tell whether a program that is being compiled for a client was put on the CPU by name."""
    default = jax.config.values["jax_default_device"]
    by_name = type(default) is str and default == "cpu"
    return by_name or bool(_client.cache_info().currsize and backend is _client())
