"""What holds for the source as a whole."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter

import pytest


@pytest.fixture(scope="module")
def modules(root):
    """The syntax tree of each module, by the name that it is imported under."""
    found = {}
    for folder in ("qnumcheck", "rules", "strategies"):
        for file in (root / folder).rglob("*.py"):
            name = ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
            found[name if folder == "qnumcheck" else f"qnumcheck.{name}"] = ast.parse(
                file.read_bytes()
            )
    return found


def test_no_modules_import_each_other_while_they_load(modules):
    imports = defaultdict(set)
    for name, tree in modules.items():
        for node in tree.body:
            if isinstance(node, ast.Import):
                imports[name].update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                members = (f"{node.module}.{alias.name}" for alias in node.names)
                imports[name].update(m if m in modules else node.module for m in members)
    order = list(TopologicalSorter(imports).static_order())  # A circle raises CycleError.
    assert order.index("qnumcheck.lint.terms") < order.index("qnumcheck.lint.runner")


def test_no_two_classes_share_a_name(modules):
    homes = defaultdict(list)
    for name, tree in modules.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(name)
    assert {name: places for name, places in homes.items() if len(places) > 1} == {}
