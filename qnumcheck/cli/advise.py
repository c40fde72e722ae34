"""``qnumcheck advise``."""

import argparse


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE.qasm", help="the circuit")
    tolerance = parser.add_mutually_exclusive_group(required=True).add_argument
    tolerance("--atol", type=float, metavar="E", help="the largest error that you can accept")
    tolerance("--shots", type=_count, metavar="N", help="accept the noise of N shots instead")
    add(
        "--observable",
        help='judge this expectation: ZI, or a sum such as "0.5*ZI - XX"; by default, the state '
        "for --atol and the probabilities for --shots",
    )
    add("--trainable", action="store_true", help="vary the angles, and judge gradients too")
    add("--format", choices=("text", "json"), default="text")
    add("--max-work", type=float, help="raise the limit on gates × 2^qubits (default 1e10)")


def run(arguments: argparse.Namespace) -> int:
    from qnumcheck.advisor import advise
    from qnumcheck.circuits import load
    from qnumcheck.circuits.limits import MAX_WORK
    from qnumcheck.meter import meter
    from qnumcheck.report import advice

    circuit = load(arguments.file)
    with meter(in_logs=False) as progress:
        result = advise(
            circuit,
            atol=arguments.atol,
            shots=arguments.shots,
            observable=arguments.observable,
            trainable=arguments.trainable,
            max_work=MAX_WORK if arguments.max_work is None else arguments.max_work,
            progress=progress,
        )
    if arguments.format == "json":
        print(advice.as_json(result, arguments.file))
    else:
        advice.show(result, arguments.file)
    return 0 if result.ok else 1


def _count(text: str) -> int:
    try:
        if float(text).is_integer():
            return int(float(text))
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a whole number such as 1000 or 1e6, not {text!r}")
