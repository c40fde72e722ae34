"""The device that JAX is really on, and the target that a call means."""

import re
from functools import cache

from qnumcheck.core import context
from qnumcheck.core.errors import UnsupportedError
from qnumcheck.targets.table import TARGETS, Target, get_target


def device_target() -> Target:
    """Return the target of the device that JAX is really on."""
    import jax

    chosen = jax.config.values["jax_default_device"] or jax.default_backend()
    device = jax.devices(chosen)[0] if isinstance(chosen, str) else chosen
    capability = getattr(device, "compute_capability", "")
    return _recognised(device.platform, device.device_kind, capability)


@cache
def _recognised(platform: str, kind: str, capability: str) -> Target:
    description = f"{platform}: {kind}, {capability}"
    for target in TARGETS.values():
        if target.device_pattern and re.match(target.device_pattern, description):
            return target
    raise UnsupportedError(
        f"JAX computes on a device whose arithmetic is not known: {kind} ({platform}). "
        "Set JAX_PLATFORMS=cpu to compute on the CPU."
    )


def resolve_target(name: str | Target | None = None) -> Target:
    """Return the target named, else that of the emulation in force, else the real device's."""
    return (context.current().target or device_target()) if name is None else get_target(name)


def is_emulated(target: str | Target) -> bool:
    """Tell whether results for a target come from a model, and not from the device itself."""
    return get_target(target) != device_target()


def is_being_emulated(target: Target) -> bool:
    """Tell whether this thread is now computing with a target's model."""
    return context.current().target == target and is_emulated(target)
