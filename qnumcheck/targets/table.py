"""The targets: one row of data for each device's arithmetic."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from types import MappingProxyType

from qnumcheck.core.arguments import choice, tolerance
from qnumcheck.core.errors import UsageError
from qnumcheck.core.wording import did_you_mean
from qnumcheck.targets import presets
from qnumcheck.targets.arithmetic import FLOAT32, TF32, Arithmetic, bfloat16_passes
from qnumcheck.targets.function_errors import FUNCTIONS, published_ulps

PRECISIONS = ("default", "high", "highest")
#: The words by which a refusal of float64 is known, in whatever exception it ends up.
NO_FLOAT64 = "it has no float64 hardware"
_ACCURACIES = ("default", "highest")
_CPU_ULPS = published_ulps("cpu")


@dataclass(frozen=True, repr=False)
class Target:
    """All that is known of a device's arithmetic."""

    name: str
    products: tuple[Arithmetic, Arithmetic, Arithmetic]
    """What a float32 matrix product becomes at each of ``PRECISIONS``."""
    has_float64: bool
    keeps_subnormals: bool = False
    small_product: int = 0
    """A real product of (m, k) by (k, n) with (m + n)·k below this stays float32."""
    three_real_products: bool = False
    """Whether a complex matrix product is made of three real ones, and not four."""
    function_ulps: Mapping[tuple[str, str], float] = field(default_factory=dict, hash=False)
    """Worst errors by function and accuracy. A function that is left out has the CPU's."""
    presets: Mapping[str, Arithmetic] = field(default_factory=dict, hash=False)
    """Each ``DotAlgorithmPreset`` that the device has, by name."""
    aliases: tuple[str, ...] = ()
    device_pattern: str | None = None
    """Matches the start of a real device's ``platform: device_kind, compute capability``."""

    def __post_init__(self) -> None:
        if len(self.products) != len(PRECISIONS):
            raise UsageError(f"{self} needs a product for each of {', '.join(PRECISIONS)}")
        for arithmetic in self.products:
            arithmetic.require_model()
        for function, accuracy in self.function_ulps:
            tolerance(f"the error of {function}", self.ulps(function, accuracy), may_be_zero=False)

    def product(self, precision: str = "default") -> Arithmetic:
        """Return what a large float32 matrix product becomes at a precision."""
        return self.products[PRECISIONS.index(choice("precision", precision, PRECISIONS))]

    def ulps(self, function: str, accuracy: str = "default") -> float:
        """Return the worst error of a float32 function, in units of ``spacing(abs(result))``."""
        default = choice("function", function, FUNCTIONS), "default"
        asked = function, choice("accuracy", accuracy, _ACCURACIES)
        bounds = self.function_ulps
        return float(bounds.get(asked, bounds.get(default, _CPU_ULPS[default])))

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"Target(name={self.name!r})"


def _tpu(name: str, kinds: str, *aliases: str) -> Target:
    return Target(
        name,
        # From the documentation of jax.lax.Precision.
        (bfloat16_passes(1, 1), bfloat16_passes(2, 2), bfloat16_passes(3, 3)),
        has_float64=False,
        three_real_products=True,
        function_ulps=published_ulps(name),
        presets=presets.TPU,
        aliases=aliases,
        device_pattern=f"tpu: .*({kinds})",
    )


_GPU = Target(
    "gpu",
    (TF32, TF32, FLOAT32),
    has_float64=True,
    keeps_subnormals=True,  # Measured on an H200.
    small_product=100,  # XLA's xla_gpu_gemm_rewrite_size_threshold.
    presets=presets.GPU,
    function_ulps=published_ulps("gpu"),
    # NVIDIA's GPUs have TF32 from Ampere on, which is compute capability 8.
    device_pattern=r"gpu: (.*, ([89]|\d\d)\.\d+$|NVIDIA (G?[ABHL]\d|RTX |GeForce RTX [3-9]))",
)
# A real device is the first row whose pattern it matches.
_ROWS = (
    Target(
        "cpu",
        (FLOAT32,) * 3,
        has_float64=True,
        function_ulps=_CPU_ULPS,
        presets=presets.CPU,
        device_pattern="cpu",
    ),
    _GPU,
    _tpu("tpu-v5e", "v[234]|v5 ?(lite|e)", "tpu", "tpu-v2", "tpu-v3", "tpu-v4"),
    _tpu("tpu-v5p", "v5"),
    _tpu("tpu-v6e", "v6"),
    # No figures are published for later TPUs, so they get the newest that are.
    _tpu("tpu-7x", r"TPU ?v?([7-9]|\d\d)"),
    replace(
        _GPU,
        name="gpu-float32",
        products=(FLOAT32,) * 3,
        presets=presets.OLDER_GPU,
        device_pattern="gpu",
    ),
)
TARGETS: Mapping[str, Target] = MappingProxyType({row.name: row for row in _ROWS})
_BY_ANY_NAME = {name: row for row in _ROWS for name in (row.name, *row.aliases)}


def get_target(name: str | Target) -> Target:
    """Return the target of this name or alias. A ``Target`` stands for itself."""
    if isinstance(name, Target):
        return name
    if isinstance(name, str) and name in _BY_ANY_NAME:
        return _BY_ANY_NAME[name]
    aliases = "".join(f"; {', '.join(row.aliases)} mean {row}" for row in _ROWS if row.aliases)
    known = f"The targets are {', '.join(TARGETS)}{aliases}."
    if not isinstance(name, str):
        raise UsageError(f"a target is a name, not a {type(name).__name__}. {known}")
    hint = did_you_mean(name.lower(), _BY_ANY_NAME)
    raise UsageError(f"unknown target {name[:100]!r}.{hint} {known}")
