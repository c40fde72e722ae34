"""Every rule on its examples, as written and in each mechanical disguise."""

import ast
import builtins
import re
import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest

from qnumcheck.rules import RULES

IMPORTS = {
    "np": "import numpy as np",
    "jnp": "import jax.numpy as jnp",
    "qml": "import pennylane as qml",
    **{name: f"import {name}" for name in ("jax", "torch", "scipy", "ml_dtypes", "sympy")},
    **{name: f"import {name}" for name in ("math", "cmath", "os")},
}
PATHS = {"np": "numpy", "jnp": "jax.numpy", "qml": "pennylane"}


class Case(NamedTuple):
    rule: str
    is_flagged: bool
    imports: tuple[str, ...]
    code: str


def read_cases():
    for section in re.split(
        "^=== ", Path(__file__).with_name("cases.txt").read_text("utf-8"), flags=re.M
    )[1:]:
        for sign, text in re.findall(r"^([+-])( .*\n(?:  .*\n)*)", section, re.M):
            code = textwrap.dedent(" " + text)
            names = [name for name in IMPORTS if re.search(rf"(?<![\w.]){name}\.", code)]
            yield Case(section.split()[0], sign == "+", tuple(names), code)


CASES = list(read_cases())


def as_written(case):
    return "".join(f"{IMPORTS[name]}\n" for name in case.imports) + case.code


def with_aliases(case):
    header = "".join(f"import {PATHS.get(name, name)} as lib_{name}\n" for name in case.imports)
    return header + re.sub(rf"(?<![\w.])({'|'.join(IMPORTS)})\.", r"lib_\1.", case.code)


def with_from_imports(case):
    header = []

    def imported(found):
        module = PATHS.get(found[1], found[1]) + found[2]
        header.append(f"from {module} import {found[3]} as f{len(header)}\n")
        return f"f{len(header) - 1}"

    chain = rf"(?<![\w.])({'|'.join(IMPORTS)})((?:\.(?:linalg|special|lax|scipy|math))*)\.(\w+)"
    code = re.sub(chain, imported, case.code)
    return "".join(header) + code


def in_a_method(case):
    body = textwrap.indent(case.code, " " * 8)
    return as_written(case._replace(code=f"class Model:\n    def run(self):\n{body}"))


def over_many_lines(case):
    code = re.sub(r"(?<=\w)\((?!\))", "(  # a remark\n        ", case.code)
    return as_written(case._replace(code=code))


def with_module_constants(case):
    constants = []

    class Hoist(ast.NodeTransformer):
        def visit_Constant(self, node):
            constants.append(f"K{len(constants)} = {node.value!r}\n")
            return ast.Name(f"K{len(constants) - 1}")

    body = textwrap.indent(ast.unparse(Hoist().visit(ast.parse(case.code))), "    ")
    return as_written(case._replace(code=f"{''.join(constants)}def run():\n{body}\n"))


def last_value(case):
    """Split an example that ends in ``y = value`` into what comes before, and that value."""
    *before, last = ast.parse(case.code).body
    if not isinstance(last, ast.Assign) or ast.unparse(last.targets[0]) != "y":
        return None
    return "".join(ast.unparse(line) + "\n" for line in before), last.value


def with_temporaries(case):
    if not (found := last_value(case)):
        return None
    lines = []

    class Flatten(ast.NodeTransformer):
        def visit(self, node):
            if isinstance(node, ast.Lambda | ast.IfExp | ast.GeneratorExp | ast.ListComp):
                return node
            node = self.generic_visit(node)
            if not isinstance(node, ast.Call | ast.BinOp):
                return node
            lines.append(f"tmp{len(lines)} = {ast.unparse(node)}\n")
            return ast.Name(f"tmp{len(lines) - 1}")

    result = ast.unparse(Flatten().visit(found[1]))
    return as_written(case._replace(code=f"{found[0]}{''.join(lines)}y = {result}\n"))


def with_swapped_operands(case):
    tree = ast.parse(case.code)
    for node in ast.walk(tree):
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Mult):
            node.left, node.right = node.right, node.left
    return as_written(case._replace(code=ast.unparse(tree) + "\n"))


def with_helpers(case):
    """Move each innermost call into a function of its own, and the rest into another."""
    if not (found := last_value(case)) or found[0]:
        return None
    helpers = []

    class Extract(ast.NodeTransformer):
        def visit_Call(self, node):
            inside = [part for part in ast.walk(node) if part is not node]
            if any(isinstance(part, ast.Call | ast.Lambda | ast.GeneratorExp) for part in inside):
                return self.generic_visit(node)
            if isinstance(node.func, ast.Name):
                inside.remove(node.func)
            names = ", ".join(
                {p.id for p in inside if isinstance(p, ast.Name)} - {*IMPORTS, *dir(builtins)}
            )
            helpers.append(f"def help{len(helpers)}({names}):\n    return {ast.unparse(node)}\n")
            return ast.parse(f"help{len(helpers) - 1}({names})").body[0].value

    result = ast.unparse(Extract().visit(found[1]))
    code = f"{''.join(helpers)}def run():\n    return {result}\n"
    return as_written(case._replace(code=code)) if case.is_flagged else None


def in_a_lambda_in_a_comprehension(case):
    if not (found := last_value(case)):
        return None
    code = f"{found[0]}y = [lambda: {ast.unparse(found[1])} for _ in range(3)]\n"
    return as_written(case._replace(code=code))


DISGUISES = (
    as_written,
    with_aliases,
    with_from_imports,
    in_a_method,
    over_many_lines,
    with_module_constants,
    with_temporaries,
    with_swapped_operands,
    with_helpers,
    in_a_lambda_in_a_comprehension,
)


# A near miss that rests on how a value is used needs that use to be in the same function.
BLIND = {
    ("truncated-constant", with_module_constants),
    ("angle-wrap", in_a_lambda_in_a_comprehension),
}


@pytest.mark.slow
@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.name)
def test_a_rule_flags_its_examples_and_spares_their_near_misses_in_every_disguise(rule, lint):
    cases = [case for case in CASES if case.rule == rule.name]
    assert {case.is_flagged for case in cases} == {True, False}
    wrong = []
    for case in cases:
        for disguise in DISGUISES:
            if (code := disguise(case)) and (case.is_flagged or (rule.name, disguise) not in BLIND):
                found = [finding.rule for finding in lint(code)]
                if found != [rule.name] if case.is_flagged else rule.name in found:
                    wrong.append(f"{disguise.__name__} gives {found}:\n{code}")
                    break
    assert not wrong, "\n".join(wrong)


def test_every_fix_parses_and_removes_its_finding(lint, fixed):
    for case in CASES:
        for code in (as_written(case), over_many_lines(case)) if case.is_flagged else ():
            if any(finding.fix for finding in lint(code)):
                after = fixed(code)
                ast.parse(after)
                assert case.rule not in [finding.rule for finding in lint(after)], after
                assert after.count("#") == code.count("#")
