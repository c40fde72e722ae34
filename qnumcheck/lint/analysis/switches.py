"""Switches that act on the whole process: JAX's x64, and the precision of matrix products."""

import re
from typing import NamedTuple

from qnumcheck.lint.reading.calls import spelling
from qnumcheck.lint.reading.facts import MATMUL, X64
from qnumcheck.lint.terms import Term

_JAX_OPTIONS = {"jax_enable_x64": X64, "jax_default_matmul_precision": MATMUL}
_JAX_CONTEXTS = {"enable_x64": X64, "default_matmul_precision": MATMUL}
_TORCH_FLAGS = ("matmul.allow_tf32", "matmul.fp32_precision", "backends.fp32_precision")
# Importing one of these turns x64 on.
_ENABLE_X64 = ("horqrux", "jaxquantum", "netket")

_OFF = frozenset({"false", "0", "no", "off", "f", "n", ""})
_LOWERED = frozenset(
    {"default", "fastest", "high", "medium", "bfloat16", "bfloat16_3x", "tensorfloat32", "tf32"}
)
# Six and nine bfloat16 passes, and three in TF32, keep about all the bits of float32.
_LOWERED_PRESET = re.compile(r"(any_f8|f16|bf16|tf32)_\w+(?<!_x6)(?<!_x9)(?<!tf32_f32_x3)")
_PRESET = re.compile(r"(any_f8|f16|bf16|tf32|f32|f64)_\w+")
_ENVIRONMENT = re.compile(
    r"^[^#\n]*?\b(JAX_ENABLE_X64|JAX_DEFAULT_MATMUL_PRECISION)[\"']?[ =:]+[\"']?(\w+)", re.M
)


class SwitchSetting(NamedTuple):
    """A switch being set: which, to what, for which library, and by what means."""

    name: str
    value: Term | None
    library: str
    means: str  # "config", "environment" or "context"

    @property
    def is_on(self) -> bool:
        """Anything but a plain no counts: a value that is computed may well be yes."""
        value = self.value
        return value is None or value.op != "literal" or value.text.lower() not in _OFF

    @property
    def is_lowered(self) -> bool:
        """Tell whether this sets matrix products to less than full float32."""
        if self.name != MATMUL or self.value is None:
            return False
        return self.value.text == "True" or is_lowered(self.value)


def switch(term: Term) -> SwitchSetting | None:
    """Recognise the setting of a switch."""
    if term.op == "call":  # By far the most frequent, and a class pattern is slow.
        return _from_call(term, term.callee) if term.callee else None
    match term:
        case Term("stored", [Term(text="os.environ"), key, value]):
            return _from_environment(key, value)
        case Term("assign", [flag, value]) if flag.text.endswith(_TORCH_FLAGS):
            return SwitchSetting(MATMUL, value, "torch", "config")
        case Term("assign", [flag, value]) if spelling(flag) in _JAX_OPTIONS:
            return SwitchSetting(_JAX_OPTIONS[spelling(flag)], value, "jax", "config")
        case Term("import", text=path) if path.partition(".")[0] in _ENABLE_X64:
            return SwitchSetting(X64, None, "jax", "config")
    return None


def _from_call(call: Term, callee: Term) -> SwitchSetting | None:
    args = [*call.args, *call.keywords.values()]
    sets_variable = call.text == "setenv" or callee.text in ("os.environ.setdefault", "os.putenv")
    if sets_variable and len(args) == 2:
        return _from_environment(*args)
    if callee.text == "os.environ.update":
        entries = {**call.keywords, **(args[0].keywords if args else {})}
        for key, value in entries.items():
            if name := _JAX_OPTIONS.get(key.lower()):
                return SwitchSetting(name, value, "jax", "environment")
    if call.text == "update" and len(args) == 2 and args[0].text in _JAX_OPTIONS:
        return SwitchSetting(_JAX_OPTIONS[args[0].text], args[1], "jax", "config")
    if call.library == "jax" and call.text in _JAX_CONTEXTS:
        return SwitchSetting(_JAX_CONTEXTS[call.text], args[0] if args else None, "jax", "context")
    if callee.text == "numpyro.enable_x64":
        return SwitchSetting(X64, args[0] if args else None, "jax", "config")
    if callee.text == "torch.set_float32_matmul_precision" and args:
        return SwitchSetting(MATMUL, args[0], "torch", "config")
    return None


def _from_environment(key: Term, value: Term) -> SwitchSetting | None:
    name = _JAX_OPTIONS.get(key.text.lower()) if key.text.isupper() else None
    return SwitchSetting(name, value, "jax", "environment") if name else None


def switches_in_text(text: str) -> set[str]:
    """Return the switches that a ``.env`` file, a Dockerfile or a ``%env`` line turns on."""
    found = _ENVIRONMENT.findall(text)
    return {_JAX_OPTIONS[key.lower()] for key, value in found if value.lower() not in _OFF}


def _precision_name(term: Term) -> str:
    """Return ``high`` for ``"high"``, ``Precision.HIGH`` and ``Precision("high")``."""
    if term.op == "call" and term.text == "Precision" and term.args:
        return _precision_name(term.args[0])
    return spelling(term).lower() if term.op == "global" else term.text.lower()


def is_lowered(precision: Term) -> bool:
    """Tell whether a precision, or one of a pair, is below full float32."""
    if precision.op == "sequence":
        return any(map(is_lowered, precision.args))
    name = _precision_name(precision) if precision.op in ("literal", "global", "call") else ""
    return name in _LOWERED or bool(_LOWERED_PRESET.fullmatch(name))


def is_preset(precision: Term) -> bool:
    """Recognise a ``DotAlgorithmPreset``, or its name in a string."""
    is_named = precision.op in ("literal", "global")
    return is_named and bool(_PRESET.fullmatch(_precision_name(precision)))


def enclosing_precision(term: Term) -> Term | None:
    """Return the innermost ``with default_matmul_precision(...)`` around an operation."""
    for context in reversed(term.place.contexts):
        if (setting := switch(context)) and setting.name == MATMUL:
            return context
    return None
