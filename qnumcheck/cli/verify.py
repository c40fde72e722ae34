"""``qnumcheck verify``."""

import argparse
import os
import sys
from contextlib import redirect_stdout

from qnumcheck.core.errors import UsageError
from qnumcheck.simulators import SIMULATORS
from qnumcheck.simulators.spec import BIT_ORDERS
from qnumcheck.user_cache import cache_folder

_GENERATED_ONLY = ("gates", "qubits", "max_depth", "noise")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="*", metavar="FILE.qasm", help="circuits to run; by default, generated ones")
    add(
        "--simulator",
        default="jax",
        help=f"{', '.join(SIMULATORS)}, an installed one's name, file.py:function or "
        "module:function (default jax)",
    )
    add(
        "--dtype",
        help="complex64, complex128, or bfloat16 or float16, alone or with -angles or -autocast",
    )
    add("--target", help="a device to emulate, such as tpu-v5e or gpu; by default, the real one")
    add("--precision", choices=("default", "high", "highest"), help="of JAX's matrix products")
    add("--format", choices=("text", "json"), default="text")

    add = parser.add_argument_group("what is compared").add_argument
    add(
        "--quantity",
        default="state",
        help="state (default), probabilities, expectation, gradient, density_matrix, entropy "
        "or amplitudes",
    )
    add("--observable", help='for expectation and gradient: ZI, or a sum such as "0.5*ZI - XX"')
    add("--wires", type=_numbers, help="for probabilities, density_matrix and entropy, as in 0,2")
    add("--indices", type=_numbers, help="for amplitudes, as in 0,5,0b101; by default, likely ones")
    add("--atol", type=float, help="a tolerance to use instead of the budget")
    add("--up-to-phase", action="store_true", help="ignore a state's global phase")
    add("--bit-order", choices=BIT_ORDERS, default="big", help="little: Qiskit's order")
    add("--max-work", type=float, help="raise the limit on gates × 2^qubits (default 1e10)")

    add = parser.add_argument_group("generated circuits").add_argument
    add("--examples", type=int, help="how many to try (default 100)")
    add("--seed", type=int, help="repeat an earlier run")
    add("--gates", nargs="+", metavar="NAMES", help="use only these gates, as in h,cx,rz")
    add(
        "--qubits",
        type=_span,
        help="a number, or a range such as 2-6 (default 1-5; a few up to 10)",
    )
    add("--max-depth", type=int, help="the most gates in a circuit (default 1000)")
    add("--noise", action="store_true", default=None, help="add noise channels to the gates")


def run(arguments: argparse.Namespace) -> int:
    # Hypothesis would otherwise leave a folder of its own wherever the command is run.
    os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", str(cache_folder() / "hypothesis"))
    from qnumcheck.circuits.limits import MAX_WORK
    from qnumcheck.meter import meter
    from qnumcheck.report import verification
    from qnumcheck.verification import verify

    circuits = _circuits(arguments)
    # What a user's simulator prints must not end up inside the result.
    with meter(in_logs=False) as progress, redirect_stdout(sys.stderr):
        result = verify(
            arguments.simulator,
            circuits,
            dtype=arguments.dtype,
            target=arguments.target,
            precision=arguments.precision,
            examples=arguments.examples,
            seed=arguments.seed,
            atol=arguments.atol,
            up_to_phase=arguments.up_to_phase,
            bit_order=arguments.bit_order,
            quantity=arguments.quantity,
            observable=arguments.observable,
            wires=arguments.wires,
            indices=arguments.indices,
            max_work=MAX_WORK if arguments.max_work is None else arguments.max_work,
            progress=progress,
        )
    if arguments.format == "json":
        print(verification.as_json(result))
    else:
        verification.show(result)
    return 0 if result.ok else 1


def _circuits(arguments: argparse.Namespace) -> object:
    from qnumcheck import load, strategies

    if not arguments.files:
        return strategies.circuits(
            qubits=arguments.qubits,
            gates=arguments.gates and " ".join(arguments.gates).replace(",", " ").split(),
            max_depth=arguments.max_depth,
            noise=bool(arguments.noise),
        )
    for name in _GENERATED_ONLY:
        if getattr(arguments, name) is not None:
            raise UsageError(f"--{name.replace('_', '-')} shapes generated circuits, not files")
    return {file: load(file) for file in arguments.files}


def _numbers(text: str) -> list[int]:
    try:
        return [
            int(part, 0 if part[:2] in ("0b", "0x") else 10)
            for part in text.replace(",", " ").split()
        ]
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected numbers such as 0,2, not {text!r}") from None


def _span(text: str) -> range:
    first, _, last = text.partition("-")
    try:
        span = range(int(first), int(last or first) + 1)
    except ValueError:
        span = range(0)
    if not span or span[0] < 1:
        raise argparse.ArgumentTypeError(f"expected a number from 1 up or a range, not {text!r}")
    return span
