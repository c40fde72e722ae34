"""The rows of the atlas: what is computed, on which inputs, and what is known to help."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import cycle
from typing import Any

from qnumcheck.atlas import cases, circuits
from qnumcheck.atlas.cases import Case
from qnumcheck.circuits import Gate
from qnumcheck.circuits.quantity import Quantity
from qnumcheck.circuits.table import CHANNELS, GATES, GateSpec
from qnumcheck.core.hazards import HAZARDS


@dataclass(frozen=True)
class StableFormula:
    """Another way to the same number: the hazard that it avoids, and its code in ``formulas``."""

    hazard: str
    """A key of ``HAZARDS``, which words the reason."""
    subject: str
    name: str
    functions: tuple[str, ...]

    @property
    def reason(self) -> str:
        return HAZARDS[self.hazard].message


@dataclass(frozen=True)
class Row:
    """Inputs whose worst result makes one cell in each column. A ``sweep`` of rows is one plot."""

    key: str
    section: str
    title: str
    method: str
    cases: tuple[Case, ...]
    rewrite: StableFormula | None = None
    sweep: str | None = None

    @property
    def subject(self) -> str:
        """What the row is about, in words that fit a sentence and that its like share."""
        return self.rewrite.subject if self.rewrite else _SUBJECTS.get(self.section, self.title)


_REDUCE = StableFormula("large-angle", "large angles", "reduce the angle", ("reduced_angle",))
_MERGE = StableFormula("repeated-gate", "long repeats", "merge the repeats", ("merged_angle",))
_PROBABILITY = StableFormula("one-minus-expectation", "1 − ⟨Z⟩", "use 2·P(1)", ("one_minus_z",))
_SHIFT = StableFormula(
    "finite-diff-single", "finite differences", "use parameter shift", ("parameter_shift",)
)
_SINGULAR_VALUES = StableFormula(
    "entropy-by-eigenvalues", "entropy", "use singular values", ("entropy_from_amplitudes",)
)
_ROOTS = StableFormula(
    "nested-sqrtm", "fidelity", "multiply the roots", ("square_root", "fidelity_from_roots")
)
_CLOSED_FORM = StableFormula("jax-expm-rotation", "expm", "use cos and sin", ("pauli_rotation",))

# Each family: its title, which gates of the table belong to it, and those that a quick run takes.
_FAMILIES: dict[str, tuple[str, Callable[[GateSpec], bool], tuple[str, ...]]] = {
    "fixed": ("Fixed: H, X, T…", lambda k: not k.scales and k.wires == 1, ("h", "y", "t", "sx")),
    "rotations": ("Rotations and phases", lambda k: len(k.scales) == 1 and k.wires < 2, ("rx",)),
    "general": ("General: U2, U3", lambda k: len(k.scales) > 1 and k.wires == 1, ("u3",)),
    "entangling": (
        "Entangling: CX, SWAP…",
        lambda k: not k.scales and k.wires > 1,
        ("cx", "ch", "swap"),
    ),
    "controlled": ("Controlled rotations", lambda k: bool(k.scales and k.controls), ("crx",)),
    "ising": ("Ising: RXX, RZZ", lambda k: bool(k.scales) and k.targets > 1, ("rzz",)),
}
_SUBJECTS = {"Depth": "great depth", "Noise": "many channels"}
_OBSERVABLE = "ZIII + 0.5*IZZI + 0.25*XYII"
_SEEDS = range(3)
# Powers of ten up to 1e10 are exact in float32, which would hide the rounding of an angle.
_MANTISSAS = (1.013_579_246_8, 1.024_681_357_9, 1.035_792_468_1, 1.046_813_579_2, 1.057_924_681_3)


def rows(quick: bool = False) -> tuple[Row, ...]:
    """Return the rows. A quick run has fewer gates of each family, and nothing deep or wide."""
    return (
        *_gates(quick),
        *_angles(quick),
        *_depths(quick),
        *_widths(quick),
        *_measurements(),
        *_gradients(quick),
        *_channels(quick),
        *_mixed_states(quick),
        *_exponentials(),
    )


def _gates(quick: bool) -> Iterator[Row]:
    for key, (title, belongs, few) in _FAMILIES.items():
        names = few if quick else [name for name, kind in GATES.items() if belongs(kind)]
        gates = dict.fromkeys(circuits.drawn(name, seed) for name in names for seed in _SEEDS)
        inputs = tuple(Case(circuits.call(g), circuits.on_spread_state(g)) for g in gates)
        method = (
            f"The state after one gate ({', '.join(names)}), applied to a state made by H and T."
        )
        yield Row(key, "One gate", title, method, inputs)


def _angles(quick: bool) -> Iterator[Row]:
    method = "The state after one RX or RZZ, applied to a state made by H and T."
    bands = {"tiny": (-12, -3), "ordinary": (-2, 1), "large": (2, 4), "huge": (5, 8)}
    for key, (first, last) in bands.items():
        inputs = []
        for power in range(first, last + 1):
            for name, mantissa in zip(cycle(("rx", "rzz")), _MANTISSAS[: 2 if quick else None]):
                gate = Gate(name, range(GATES[name].wires), [float(f"{mantissa}e{power}")])
                circuit = circuits.on_spread_state(gate)
                inputs.append(cases.Rotation(circuits.call(gate), circuit, x=10.0**power))
        title = f"State, θ {_power(first)} to {_power(last)}"
        rewrite = _REDUCE if first > 0 else None
        yield Row(f"angle-{key}", "Angle", title, method, tuple(inputs), rewrite, "angle")
    yield Row(
        "small-amplitude",
        "Angle",
        "Amplitude of a tiny RX",
        "The small amplitude that RX(θ) makes from |0⟩, for θ from 1e-12 to 1e-3.",
        _after_rx(cases.SmallAmplitude, cases.STATE, range(-12, -2)),
    )


def _depths(quick: bool) -> Iterator[Row]:
    bands = [(1, 10, 100), (1000,)] if quick else [(1, 10, 100), (1000, 10_000), (100_000,)]
    for band in bands:
        inputs = (
            Case(f"{n:,} gates of seed 0", circuits.layers(circuits.QUBITS, n, 0), x=n)
            for n in band
        )
        method = "The state after layers of RX and RZZ on four qubits, each at a new random angle."
        title = f"{band[-1]:,} fresh gates"
        yield Row(f"fresh-{band[-1]}", "Depth", title, method, tuple(inputs), None, "fresh")
    for band in bands:
        inputs = (
            cases.Repeated(f"{n:,} × rx(0.3)", circuits.repeated_rx(0.3, n), x=n) for n in band
        )
        method = "The state after the same RX many times, on one of four qubits."
        title = f"{band[-1]:,} repeats of one"
        yield Row(f"repeated-{band[-1]}", "Depth", title, method, tuple(inputs), _MERGE, "repeated")


def _widths(quick: bool) -> Iterator[Row]:
    for qubits in (8,) if quick else (8, 14, 20):
        circuit = circuits.layers(qubits, 3 * qubits - 1, 0)
        case = Case(f"{circuit.size} gates of seed 0", circuit)
        method = "The state after a layer each of RX, RZZ and RX, at random angles."
        yield Row(f"width-{qubits}", "Width", f"{qubits} qubits", method, (case,))


def _measurements() -> Iterator[Row]:
    quantity = Quantity("expectation", _OBSERVABLE)
    inputs = tuple(Case(f"ansatz of seed {s}", circuits.ansatz(s), quantity) for s in _SEEDS)
    method = f"The expectation of {_OBSERVABLE} after an ansatz of 11 gates."
    yield Row("expectation", "Measurement", "Expectation value", method, inputs)
    for key, (first, last) in {"small": (-3, 0), "tiny": (-12, -4)}.items():
        yield Row(
            f"complement-{key}",
            "Measurement",
            f"1 − ⟨Z⟩, θ {_power(first)} to {_power(last)}",
            "⟨Z⟩ after RX(θ) on |0⟩, subtracted from 1: the shape of an infidelity or a loss.",
            _after_rx(cases.Complement, Quantity("expectation"), range(first, last + 1)),
            _PROBABILITY,
            "complement",
        )


def _gradients(quick: bool) -> Iterator[Row]:
    kinds: list[tuple[str, str, str, type[Case], dict[str, Any]]] = [
        ("backpropagation", "Backpropagation", "backpropagation (Lightning: adjoint)", Case, {}),
        (
            "parameter-shift",
            "Parameter shift",
            "the parameter-shift rule",
            cases.ParameterShift,
            {},
        ),
    ]
    for side, step in (("central", "1e-3"), ("forward", "1e-7")):
        title, how = (
            f"{side.title()} difference, {step}",
            f"{side} differences with a step of {step}",
        )
        options = {"step": float(step), "central": side == "central"}
        kinds.append((f"{side}-difference", title, how, cases.FiniteDifference, options))
    quantity = Quantity("gradient", _OBSERVABLE)
    for key, title, how, kind, options in kinds:
        inputs = tuple(
            kind(f"ansatz of seed {seed}", circuits.ansatz(seed), quantity, **options)
            for seed in _SEEDS[: 1 if quick else None]
        )
        method = f"The gradient of {_OBSERVABLE} by the six angles of an ansatz, by {how}."
        yield Row(key, "Gradient", title, method, inputs, _SHIFT if options else None)


def _channels(quick: bool) -> Iterator[Row]:
    quantity, times = Quantity("density_matrix"), 50 if quick else 500
    inputs = (
        Case(f"{name}({p})", circuits.noisy(name, p), quantity)
        for name in CHANNELS
        for p in (0.3, 1e-6)
    )
    method = f"The density matrix of an entangled pair after one of {', '.join(CHANNELS)}."
    yield Row("channel", "Noise", "One channel", method, tuple(inputs))
    inputs = (
        Case(f"{2 * times:,} × {name}(1e-05)", circuits.noisy(name, 1e-5, times=times), quantity)
        for name in ("depolarizing", "amplitude_damping")
    )
    method = "The density matrix of an entangled pair after the same weak channel many times."
    yield Row("channels", "Noise", f"{2 * times:,} weak channels", method, tuple(inputs))


def _mixed_states(quick: bool) -> Iterator[Row]:
    entropy = Quantity("entropy", wires=(0, 1))
    bands = {"mixed": (-2, -1), "purer": (-4, -3), "purest": (-8, -5)}
    for key, (first, last) in bands.items():
        inputs: Iterable[Case] = (
            cases.Entropy(f"p = {p:g}, seed {seed}", circuits.purification(p, seed), entropy, x=p)
            for p in _powers(first, last)
            for seed in _SEEDS[: 2 if quick else None]
        )
        yield Row(
            f"entropy-{key}",
            "Purity",
            f"Entropy, p {_power(first)} to {_power(last)}",
            "The entropy of (1−p)|v⟩⟨v| + p·I/4, held by two of four qubits, for a random v.",
            tuple(inputs),
            _SINGULAR_VALUES,
            "entropy",
        )
    for key, (first, last) in {"mixed": (-2, -1), "purest": (-8, -3)}.items():
        inputs = (
            cases.Fidelity(
                f"p = {p:g}, seeds 0 and {seed}",
                circuits.noisy("depolarizing", p),
                other=circuits.noisy("depolarizing", p, seed),
                x=p,
            )
            for p in _powers(first, last)
            for seed in _SEEDS[1 : 2 if quick else None]
        )
        yield Row(
            f"fidelity-{key}",
            "Purity",
            f"Fidelity, p {_power(first)} to {_power(last)}",
            "The fidelity of two random pairs, each qubit depolarized with probability p, by the "
            "framework's own function; in JAX, by the textbook formula (tr √(√ρ σ √ρ))².",
            tuple(inputs),
            _ROOTS,
            "fidelity",
        )


def _exponentials() -> Iterator[Row]:
    # float32 holds these angles exactly, so whatever is lost is lost by expm.
    for key, angles in {"small": (0.125, 1, 3, 6), "large": (30, 100, 300, 1000)}.items():
        yield Row(
            f"expm-{key}",
            "Exponential",
            f"expm, θ up to {angles[-1]:,}",
            "The first column of exp(−iθX/2), by the matrix exponential that the framework uses. "
            "Qiskit's is always in double precision.",
            tuple(cases.Exponential(f"θ = {a:g}", circuits.lone_rx(a, 1)) for a in angles),
            _CLOSED_FORM,
        )


def _after_rx(kind: type[Case], quantity: Quantity, powers: range) -> tuple[Case, ...]:
    angles = _powers(powers[0], powers[-1])
    return tuple(kind(f"rx({a:g})", circuits.lone_rx(a), quantity, x=a) for a in angles)


def _powers(first: int, last: int) -> list[float]:
    return [float(f"1e{power}") for power in range(first, last + 1)]


def _power(power: int) -> str:
    return f"{10.0**power:g}" if -2 <= power <= 2 else f"1e{power}"
