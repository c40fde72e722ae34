"""What is seen through imports, backend objects, classes and annotations."""

from dataclasses import replace

import pytest

from qnumcheck.lint import lint_paths
from qnumcheck.lint.reading.sources import Edit
from qnumcheck.lint.rule import Hit
from qnumcheck.rules import RULES

NP = "import numpy as np\n"
JAX = "import jax\nimport jax.numpy as jnp\n"
TORCH = "import pennylane as qml\nimport torch\n"
LOSS = "def f(t):\n    return 1 - B.cos(t)  # QNC605\n"
LONG = "".join(f"    x{k} = {k}\n" for k in range(12))
HYBRID = f"""{TORCH}class Base(torch.nn.Module):
    def __init__(self, node):
        self.middle = qml.qnn.TorchLayer(node, {{}})
class Net(Base):
    def forward(self, x):
        return self.middle(x)
class Careful(Base):
    def forward(self, x):
        with torch.autocast("cpu", enabled=False):
            return self.middle(x.float())
"""
# Exactly the lines that end in a code have a finding, with that code.
PROJECTS = {
    "re-exported namespace": {
        "kit/__init__.py": "from .cons import xp as lib",
        "kit/cons.py": "try:\n    import cupy as xp\nexcept ImportError:\n    import numpy as xp",
        "a.py": f"import kit\nB = kit.lib\n{LOSS}",
    },
    "star imports in a cycle": {
        "a.py": f"from b import *\n{LOSS}",
        "b.py": "from a import *\nfrom c import *\nfrom missing import *",
        "c.py": "from b import *\nimport numpy as B",
    },
    "star imports give what __all__ lists": {
        "b.py": "import numpy as _B\nfrom numpy import cos\n__all__ = [\n  '_B',  # sin\n  'cos']",
        "c.py": "from sympy import cos, sin\n__all__ = ('sin',)",
        "d.py": "from numpy import exp\n__all__ = []\n__all__.append('exp')",
        "a.py": "from b import *\nfrom c import *\nfrom d import *\n"
        "y = 1 - cos(x)  # QNC605\ny = 1 - _B.cos(x)  # QNC605\ny = exp(x) - 1  # QNC601",
    },
    "the last star import of a library counts": {
        "a.py": "from numpy import *\nfrom sympy import *\ny = 1 - cos(x)",
        "b.py": "from math import cos\nfrom mpmath import *\ny = 1 - cos(x)",
        "c.py": "from sympy import *\nfrom pylab import *\ny = 1 - cos(x)  # QNC605",
    },
    "a package hides a module of its name": {
        "b.py": "import sympy as B",
        "b/__init__.py": "import numpy as B",
        "a.py": f"from b import B\n{LOSS}",
    },
    "namespace packages under src": {
        "src/lab/one/cons.py": "import numpy as B",
        "src/lab/two/a.py": f"from ..one.cons import B\n{LOSS}",
        "a.py": f"from lab.one.cons import B\n{LOSS}",
    },
    "constants in a cycle": {
        "a.py": "import b\nX = b.Y\nclass A(b.B): pass\nA().run()",
        "b.py": f"{NP}import a\nY = a.X\nclass B(a.A): pass\ny = 1 - np.cos(a.X)  # QNC605",
    },
    "backend chosen while running": {
        "kit/__init__.py": "",
        "kit/cons.py": "backend: object",
        "kit/a.py": f"from .cons import backend as B\n{LOSS}",
    },
    "backend known by its use": {
        "a.py": "def f(self, t):\n    return 1 - self.engine.exp(-t)  # QNC601\n"
        "def g(self, logger, x):\n    logger.log(1 + x)\n    return 1 - self.sympy.cos(x)",
        "b.py": "import sympy as B\ndef f(t):\n    return 1 - B.cos(t)",
    },
    "autoray": {"a.py": "import autoray as ar\ny = 1 - ar.do('cos', t, like=t)  # QNC605"},
    "constant": {
        "units.py": "TICK = 0.1\nMOVED = 0.1\ndef move():\n    global MOVED\n    MOVED = 1",
        "a.py": "import units\nn = int(x / units.TICK)  # QNC701\nm = int(x / units.MOVED)",
    },
    "a helper's own finding is not repeated at its calls": {
        "b.py": f"import numpy as B\n{LOSS}",
        "a.py": "from b import f\ny = f(x)",
    },
    "a finding that needs the argument is at the call": {
        "b.py": "def rest(c):\n    return 1 - c",
        "a.py": f"{NP}from b import rest\ny = rest(np.cos(x))  # QNC605",
    },
    "tags of a long helper's result": {
        "b.py": f"{NP}def both(a, b):\n{LONG}    return a, np.abs(np.vdot(a, b))",
        "a.py": f"{NP}from b import both\np, q = both(u, v)\nnp.arccos(p)\nnp.arccos(q)  # QNC303",
    },
    "recursive long helper": {
        "a.py": f"{NP}def f(a):\n{LONG}    return f(a).real\ny = np.arccos(f(x))",
    },
    "inherited method and overridden constant": {
        "b.py": "class Base:\n    tick = 1\n    def width(self):\n        return self.tick",
        "a.py": "from b import Base\nclass Fine(Base):\n    tick = 0.1\n    def f(self, x):\n"
        "        return int(x / self.width())  # QNC701\n"
        "    def g(self, x):\n        return int(x / Base().width())",
    },
    "derivative through an inherited method": {
        "b.py": f"{JAX}class Base:\n    def sinc(self, x):\n{LONG.replace('    ', '        ')}"
        "        return jnp.where(x == 0, 1, jnp.sin(x) / x)  # QNC401",
        "c.py": "import jax\nslope = jax.grad",
        "a.py": "from b import Base\nfrom c import slope\nclass A(Base): pass\ng = slope(A().sinc)",
    },
    "annotations": {
        "b.py": f"{NP}from numpy.typing import NDArray\nBits = NDArray[np.uint8]",
        "a.py": "from typing import Optional\nfrom b import Bits\n"
        "def f(x: 'Optional[Bits]', y):\n    1 - 2 * y\n    return 1 - 2 * x  # QNC104\n"
        "class Shot:\n    x: Bits\ndef g(shot: Shot | None):\n    return 1 - 2 * shot.x  # QNC104\n"
        "def h():\n    x: Bits = load()\n    return 1 - 2 * x  # QNC104",
    },
    "torch modules": {
        "b.py": HYBRID,
        "a.py": f"{TORCH}from b import Careful, Net\nwith torch.autocast('cpu'):\n"
        "    Net(n).to('cpu')(x)  # QNC202\n    Careful(n)(x)\n"
        "    torch.nn.Sequential(torch.nn.Tanh(), Net(n))(x)  # QNC202\n"
        "    torch.nn.Sequential(torch.nn.Tanh())(x)",
    },
    "the nearest module of a name": {
        "one/util.py": "import numpy as B",
        "two/util.py": "import sympy as B",
        "one/a.py": f"from util import B\n{LOSS}",
        "two/a.py": f"from util import B\n{LOSS.partition('  #')[0]}",
    },
}


@pytest.mark.parametrize("name", PROJECTS)
def test_exactly_the_marked_lines_are_flagged(project, name):
    expected = []
    for path, code in sorted(PROJECTS[name].items()):
        project.write(path, code)
        lines = enumerate(code.splitlines(), 1)
        expected += [f"{path}:{number} {line[-6:]}" for number, line in lines if "# QNC" in line]
    assert project.found() == expected


@pytest.mark.parametrize("broken", ["def (", "x = " + "-" * 5000 + "a", "\0"])
def test_an_imported_file_that_cannot_be_read_stops_nothing(project, broken):
    project.write("b.py", broken)
    project.write("a.py", f"from b import *\nfrom b import x\n{project.RISKY}")
    assert project.found("a.py") == ["a.py:4 QNC605"]


def test_a_long_chain_of_imports_stops_nothing(project):
    for number in range(60):
        project.write(f"m{number}.py", f"import m{number + 1}\nX = m{number + 1}.X")
    project.write("a.py", f"from m0 import X as x\n{project.RISKY}")
    assert project.found("a.py") == ["a.py:3 QNC605"]


def test_a_fix_never_uses_a_position_from_another_file(project):
    def edits_the_operand(term):
        operand = term.args[0].origin
        yield Hit(term, (Edit(*operand.scope.syntax.span(operand.node), "0"),))

    rule = replace(RULES[0], check=edits_the_operand, on=("arccos",), default=True)
    project.write("b.py", "def twice(a):\n    return 2 * a")
    file = project.write("a.py", f"{NP}from b import twice\nnp.arccos(twice(x))\nnp.arccos(2 * x)")
    assert [bool(finding.fix) for finding in lint_paths([file], [rule]).findings] == [False, True]
