"""Files that cannot be read, files that only look so, and seeded fuzzing."""

import random
import re
from inspect import cleandoc

import pytest

from qnumcheck.core.errors import InputError
from qnumcheck.lint.project.project import lint_alone
from qnumcheck.lint.reading.notebooks import read_source
from qnumcheck.rules import RULES

NEWER = "try: pass\nexcept A, B: s = t'{x}'\ntype Pair[T = int] = tuple[T, T]\n"
UNREADABLE = {
    "syntax.py": "def f(:\n",
    "encoding.py": b"x = '\xff'\n",
    "codec.py": "# coding: nonsense\n",
    "not_text.py": "# coding: hex\n",
    "nul.py": b"x = 1\0\n",
    "brackets.py": "x = " + "(" * 10_000 + ")" * 10_000,
    "sum.py": "x = " + " + ".join(["a"] * 50_000),
    "signs.py": "x = " + "-" * 50_000 + "a",
    "newer_and_deep.py": NEWER + "x = " + " + ".join(["a"] * 50_000),
    "newer_and_wrong.py": NEWER + "f(a=1, b)",
    "cut.ipynb": '{"cells": [',
    "list.ipynb": "[]",
    "cell.ipynb": '{"cells": [{"cell_type": "code", "source": 3}]}',
    "deep.ipynb": "[" * 100_000,
}
RISK = "1 - np.cos(x)"
ORDINARY = {
    "long sum": f"y = {RISK}, " + " + ".join(f"a{k} * np.sqrt(b)" for k in range(400)),
    "many branches": "def f(x):\n    if x: y = 0\n"
    + "".join(f"    elif x < {k}: y = np.sqrt(x)\n" for k in range(500))
    + f"    return y, {RISK}",
    "table": "T = [\n" + f" [0.70711, -2.5e-3, 1+2j, 'é{'.' * 970}'],\n" * 5000 + f"]; y = {RISK}",
    "long line": f"T = [{'0.12345, ' * 20_000}]; y = {RISK}",
    "shared operands": "def f(x):\n"
    + "    x = np.sqrt(x + x) / np.exp(x) - x\n" * 200
    + f"    return {RISK}",
    "nested calls": "y = " + "f(" * 90 + RISK + ")" * 90,
    "recursion": f"def f(x):\n    return f(x) + g(x)\ndef g(x):\n    return f({RISK})",
    "newer syntax": f"{NEWER}def f[T](x: T):\n    return {RISK}",
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_an_unreadable_file_gets_one_line_and_the_others_are_still_linted(project, name):
    project.write(name, UNREADABLE[name])
    project.write("z.py", project.RISKY)
    result = project.lint()
    [line] = result.err.splitlines()
    assert result.status == 2
    assert line.startswith(f"{name}:")
    assert len(line) < 200
    assert "internal error" not in line
    assert "z.py:2:5: QNC605" in result.out


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_extreme_just_works(project, name):
    code = f"import numpy as np\n{ORDINARY[name]}\n"
    file = project.write("a.py", code)
    assert project.lint("--fix").status == 0
    assert file.read_bytes() == code.replace(RISK, "2 * np.sin(x / 2) ** 2").encode()


def outcome(content, name="a.py"):
    try:
        source, findings = read_source(content, name), lint_alone(content, RULES, name)
    except InputError:
        return None
    for finding in findings:
        source.patched(finding.fix)
    return findings


def test_mutated_examples_raise_nothing():
    chance = random.Random(0)
    examples = [cleandoc(text) for rule in RULES for text in (rule.bad, rule.good)]
    atom = re.compile(r"(?<![\w.])\d[\d.]*(?:e-\d+)?j?|\w+| [-+*/@%<] ")
    atoms = sorted({found for example in examples for found in atom.findall(example)})
    kinds = {kind: [a for a in atoms if a[0].isalpha() == kind[0] and (a[0] == " ") == kind[1]]
             for kind in ((True, False), (False, True), (False, False))}  # fmt: skip

    def mutated(found):
        kind = found[0][0].isalpha(), found[0][0] == " "
        return chance.choice(kinds[kind]) if chance.random() < 0.1 else found[0]

    read = 0
    for _ in range(500):
        content = atom.sub(mutated, chance.choice(examples)).encode()
        read += outcome(content) is not None
    assert read > 300


def test_damaged_bytes_raise_only_input_errors(project):
    chance = random.Random(0)
    notebook = project.notebook("a.ipynb", "%time 1\n" + project.RISKY).read_bytes()
    results = []
    for name, original in (("a.py", project.RISKY.encode()), ("a.ipynb", notebook)) * 200:
        content = bytearray(original)
        start = chance.randrange(len(content))
        noise = chance.choices(b"\0\xff\r\n\f\t\\\"'([{:,#%! u", k=chance.randrange(3))
        content[start : start + chance.randrange(3)] = noise
        results.append(outcome(bytes(content), name))
    assert None in results
    assert any(results)
