"""The device that JAX is really on, and the target that a call means."""

import re

from qnumcheck.core import context
from qnumcheck.core.errors import UnsupportedError
from qnumcheck.targets.table import TARGETS, Target, get_target

# Patterns for a TPU's ``device_kind``. The first that matches holds.
_TPU_KINDS = {
    r"v[234]|v5 ?(lite|e)": "tpu-v5e",
    r"v5": "tpu-v5p",
    r"v6": "tpu-v6e",
    r"7x": "tpu-7x",
}


def device_target() -> Target:
    """Return the target of the device that JAX is really on."""
    import jax

    chosen = jax.config.values["jax_default_device"] or jax.default_backend()
    platform = chosen if isinstance(chosen, str) else chosen.platform
    if platform in ("cpu", "gpu"):
        return TARGETS[platform]
    kind = (jax.devices(chosen)[0] if isinstance(chosen, str) else chosen).device_kind
    if platform == "tpu":
        for pattern, name in _TPU_KINDS.items():
            if re.search(pattern, kind):
                return TARGETS[name]
    raise UnsupportedError(
        f"JAX computes on a device whose arithmetic is not known: {kind} ({platform}). "
        "Set JAX_PLATFORMS=cpu to compute on the CPU."
    )


def resolve_target(name: str | Target | None = None) -> Target:
    """Return the target named, else that of the emulation in force, else the real device's."""
    if name is None:
        name = context.current().target
    return device_target() if name is None else get_target(name)


def is_emulated(target: str | Target) -> bool:
    """Tell whether results for a target come from a model, and not from the device itself."""
    return get_target(target) != device_target()


def is_being_emulated(target: Target) -> bool:
    """Tell whether this thread is now computing with a target's model."""
    return context.current().target == target.name and is_emulated(target)
