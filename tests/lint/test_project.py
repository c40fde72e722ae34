"""Facts that cross files, and the cache and the processes that must not change a result."""

import pytest

from qnumcheck.lint.project import workers

DOUBLE = "import jax.numpy as jnp\nx = jnp.zeros(2, dtype=jnp.float64)\n"
SWITCH = "from jax import config\nconfig.update('jax_enable_x64', True)\n"
SINC = "import jax.numpy as jnp\ndef sinc(x):\n    return jnp.where(x == 0, 1, jnp.sin(x) / x)\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("tests/conftest.py", SWITCH),
        ("run.py", "import os\nos.environ.update({'JAX_ENABLE_X64': 'true'})"),
        (".env", "export JAX_ENABLE_X64=True\n"),
        ("a.ipynb", '{"cells": [{"cell_type": "code", "source": "%env JAX_ENABLE_X64=1"}]}'),
    ],
)
def test_a_switch_in_any_file_counts_though_only_one_is_named(project, name, content):
    project.write("src/sim.py", DOUBLE)
    assert project.found("src/sim.py") == ["src/sim.py:2 QNC101"]
    project.write(name, content)
    assert project.found("src/sim.py") == []


def test_a_switch_in_a_comment_or_in_another_project_does_not_count(project):
    project.write("sim.py", DOUBLE + "# config.update('jax_enable_x64', True)\n")
    project.write("other/pyproject.toml", "")
    project.write("other/start.py", SWITCH)
    assert project.found() == ["sim.py:2 QNC101"]


def test_a_low_default_precision_is_flagged_once_any_file_multiplies_gates(project):
    project.write(
        "start.py", "import jax\njax.config.update('jax_default_matmul_precision','high')"
    )
    assert project.found() == []
    project.write("sim.py", "import jax.numpy as jnp\nf = lambda gate, rho: jnp.dot(gate, rho)")
    assert project.found() == project.found("start.py") == ["start.py:2 QNC203"]


@pytest.mark.parametrize(
    "training",
    [
        "import jax, lib\ng = jax.grad(lib.sinc)",
        "from jax import grad\nfrom lib.shapes import sinc as s\ng = grad(lambda x: s(x) + 1)",
        "import jax\nfrom lib.model import Pulse\ng = jax.grad(Pulse())",
        "import jax\nfrom lib.model import fast\ng = jax.jacrev(fast)",
        "from lib.model import Pulse\ndef fit(x):\n    loss = Pulse().area(x)\n    loss.backward()",
        "import jax, functools, lib\n@functools.partial(jax.grad, argnums=0)\ndef g(x):\n"
        "    return jax.vmap(lib.sinc)(x)",
    ],
)
def test_derivatives_reach_through_the_calls_of_the_project(project, training):
    project.write("src/lib/__init__.py", "from .shapes import *")
    project.write("src/lib/shapes.py", SINC)
    project.write(
        "src/lib/model.py",
        "import jax\nfrom . import shapes\nfast = jax.jit(shapes.sinc)\nclass Pulse:\n"
        "    def __call__(self, x):\n        return self.area(x)\n"
        "    def area(self, x):\n        return shapes.sinc(x)\n",
    )
    assert project.found("src/lib/shapes.py") == []
    project.write("train.py", training)
    assert project.found("src/lib/shapes.py") == ["src/lib/shapes.py:3 QNC401"]


def test_an_attribute_that_only_the_constructor_sets_is_a_constant(project):
    code = "class A:\n    def __init__(self):\n        self.part = 0.29\n"
    code += "    def f(self, n):\n        return int(n / self.part)\n"
    project.write("a.py", code)
    project.write("b.py", code + "    def g(self):\n        self.part = 2\n")
    assert project.found() == ["a.py:5 QNC701"]


def test_a_module_name_that_is_assigned_again_is_not_a_constant(project):
    use = "PART = 0.29\ndef f(n):\n    return int(n / PART)\n"
    project.write("a.py", use)
    project.write("b.py", use + "PART = 2\n")
    project.write("c.py", use + "def g():\n    global PART\n    PART = 2\n")
    assert project.found() == ["a.py:3 QNC701"]


def test_a_damaged_or_unwritable_cache_changes_nothing(project, monkeypatch):
    project.write("a.py", project.RISKY)
    expected = project.lint()
    [file] = (project.folder.parent / "cache").iterdir()
    file.write_bytes(file.read_bytes().replace(b"QNC605", b"QNC000", 1))
    assert project.lint() == expected
    monkeypatch.setenv("QNUMCHECK_CACHE_DIR", str(file))
    assert project.lint() == expected


def test_several_processes_give_the_result_of_one(project, monkeypatch):
    project.write("a.py", project.RISKY)
    project.write("b.py", "def (")
    alone = project.lint("--no-cache")
    monkeypatch.setattr(workers, "_BYTES_FOR_A_PROCESS", 1)
    monkeypatch.setattr(workers, "cores", lambda: 2)
    assert project.lint("--no-cache") == alone
