"""``qnumcheck explain``: a rule's page, or the list of rules."""

import argparse


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "rule",
        nargs="?",
        metavar="RULE",
        help="a code, the start of one, a name, or ALL; without it, list the rules",
    )


def run(arguments: argparse.Namespace) -> int:
    from qnumcheck.lint.formats.manual import manual, page, table
    from qnumcheck.lint.rule import matching
    from qnumcheck.rules import RULES

    if arguments.rule is None:
        text = table(RULES)
    else:
        chosen = matching(arguments.rule, RULES)
        text = manual(RULES) if len(chosen) == len(RULES) else "\n".join(map(page, chosen))
    print(text, end="")
    return 0
