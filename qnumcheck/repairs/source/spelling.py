"""How a file names a library's function: by what it has imported, or else by a new import."""

import ast
from collections.abc import Mapping
from typing import Any

from qnumcheck.repairs.source.patch import SourceFile

_ARRAYS = {"jax": ("jax.numpy", "jnp"), "numpy": ("numpy", "np"), "torch": ("torch", "torch")}
_SPECIAL = ("xlogy", "logsumexp", "erf", "erfc", "softmax", "sigmoid")
_LINALG = ("norm", "svdvals", "eigvalsh", "slogdet")


class Speller:
    """``namespaces`` are those that the expression itself uses, with the objects that they are."""

    def __init__(self, file: SourceFile, framework: str, namespaces: Mapping[str, Any]) -> None:
        self._file, self.framework, self._namespaces = file, framework, namespaces
        #: The import statements that the names given so far need.
        self.imports: set[str] = set()

    def function(self, name: str) -> str:
        for written, namespace in self._namespaces.items():
            if name in _LINALG and hasattr(getattr(namespace, "linalg", None), name):
                return f"{written}.linalg.{name}"
            if hasattr(namespace, name):
                return f"{written}.{name}"
        module, alias = _ARRAYS[self.framework]
        if name in _SPECIAL and self.framework != "torch":
            module = "jax.nn" if name in _SPECIAL[-2:] else "jax.scipy.special"
            if self.framework == "numpy":
                module, name = "scipy.special", name.replace("sigmoid", "expit")
            return self._named(f"{module}.{name}", name, f"from {module} import {name}")
        path = f"linalg.{name}" if name in _LINALG else name
        statement = f"import {module}" + f" as {alias}" * (alias != module)
        return self._named(f"{module}.{path}", f"{alias}.{path}", statement)

    def _named(self, path: str, otherwise: str, statement: str) -> str:
        imported = {}
        for node in self._file.tree.body:
            for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
                if isinstance(node, ast.ImportFrom):
                    imported[f"{node.module}.{alias.name}"] = alias.asname or alias.name
                else:
                    imported[alias.name] = alias.asname or alias.name
        for known in sorted(imported, key=len, reverse=True):
            if f"{path}.".startswith(f"{known}."):
                return imported[known] + path.removeprefix(known)
        if otherwise.partition(".")[0] in bound_names(self._file.tree):
            self.imports.add(f"import {path.rpartition('.')[0]}")
            return path
        self.imports.add(statement)
        return otherwise


def bound_names(tree: ast.AST) -> set[str]:
    """Return every name that some code uses or defines."""
    fields = ("id", "arg", "name", "asname")
    return {getattr(node, field, None) or "" for node in ast.walk(tree) for field in fields}
