"""Which files may reach into JAX, and what the core may import."""

import ast
import re
import sys

import pytest

MAY_USE_PRIVATE_JAX = {"qnumcheck/jax_internals.py", "qnumcheck/emulation/hooks.py"}

_PRIVATE_PATH = re.compile(r"jaxlib\b|jax(\.\w+)*\._[a-z]")
_GATEWAYS = {"private_module", "private_names"}
_OF_NAMED_TUPLES = {"_asdict", "_fields", "_make", "_replace"}


def imported(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{'.' * node.level}{node.module}.{alias.name}" for alias in node.names)


def uses_private_jax(source):
    """Look for a private module, and where JAX is imported, for a private attribute of anything."""
    tree = ast.parse(source)
    nodes, imports = list(ast.walk(tree)), list(imported(tree))
    texts = [n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)]
    attributes = {
        node.attr
        for node in nodes
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) not in ("self", "cls")
    }
    private = {name for name in attributes - _OF_NAMED_TUPLES if re.match("_[a-z]", name)}
    return bool(
        any(map(_PRIVATE_PATH.match, [*imports, *(text for text in texts if "." in text)]))
        or _GATEWAYS & {*attributes, *(name.rpartition(".")[2] for name in imports)}
        or (private and any(name.partition(".")[0] == "jax" for name in imports))
    )


@pytest.mark.parametrize(
    "source",
    [
        "import jax._src.core",
        "from jax import _src",
        "from jax.numpy import _helper",
        "from jaxlib import xla_client",
        "import_module(f'jax._src.{name}')",
        "import jax.numpy as jnp\njnp.ones(1)._value",
        "from qnumcheck.jax_internals import private_module",
    ],
)
def test_each_way_into_jax_is_seen(source):
    assert uses_private_jax(source)


def test_only_the_named_files_use_private_names_of_jax(root):
    files = [f for top in ("qnumcheck", "rules", "strategies") for f in (root / top).rglob("*.py")]
    users = {f.relative_to(root).as_posix() for f in files if uses_private_jax(f.read_bytes())}
    assert users == MAY_USE_PRIVATE_JAX


def test_the_core_imports_only_the_standard_library(root):
    files = (root / "qnumcheck/core").rglob("*.py")
    names = {name for file in files for name in imported(ast.parse(file.read_bytes()))}
    outside = {name for name in names if name.partition(".")[0] not in sys.stdlib_module_names}
    assert {".".join(name.split(".")[:2]) for name in outside} == {"qnumcheck.core"}


def test_only_the_packages_for_torch_load_torch_as_they_are_imported(root):
    files = [f for top in ("qnumcheck", "rules", "strategies") for f in (root / top).rglob("*.py")]
    for file in files:
        top = [node for node in ast.parse(file.read_bytes()).body if hasattr(node, "names")]
        names = imported(ast.Module(top, []))
        if any(name.startswith(("torch", "qnumcheck.frontends.torch")) for name in names):
            folder = file.relative_to(root / "qnumcheck").parts[:2]
            assert folder in {("frontends", "torch"), ("advisor", "model")}
