"""How a file names a library's function: by what it has imported, or else by a new import."""

import cmath
import math
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from qnumcheck.repairs.source.names import taken_names
from qnumcheck.repairs.source.patch import SourceFile

_ARRAYS = {"jax": ("jax.numpy", "jnp"), "numpy": ("numpy", "np"), "torch": ("torch", "torch")}
_SPECIAL = ("xlogy", "logsumexp", "erf", "erfc", "softmax", "sigmoid")
_LINALG = ("norm", "svdvals", "eigh", "eigvalsh", "slogdet")


class Speller:
    """``namespaces`` and ``callees`` are those that the expression itself uses."""

    def __init__(
        self,
        file: SourceFile,
        framework: str,
        namespaces: Mapping[str, Any],
        callees: Iterable[str] = (),
    ) -> None:
        self._file, self.framework, self._namespaces = file, framework, namespaces
        homes = (file.imported(x).rpartition(".")[0] for x in callees if x.isidentifier())
        self._homes = {x: sys.modules[x] for x in homes if x in sys.modules}
        used = [*namespaces.values(), *self._homes.values()]
        #: Whether the expression works on single numbers, and so can branch with ``if``.
        self.is_scalar = any(x is math or x is cmath for x in used)
        #: The import statements that the names given so far need.
        self.imports: set[str] = set()

    def function(self, name: str) -> str:
        for written, namespace in self._namespaces.items():
            if name in _LINALG and hasattr(getattr(namespace, "linalg", None), name):
                return f"{written}.linalg.{name}"
            if hasattr(namespace, name):
                return f"{written}.{name}"
        for module, home in self._homes.items():
            if hasattr(home, name):
                return self._named(f"{module}.{name}", name, f"from {module} import {name}")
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
        for name, known in sorted(self._file.imports.items(), key=lambda item: -len(item[1])):
            if f"{path}.".startswith(f"{known}."):
                return name + path.removeprefix(known)
        if otherwise.partition(".")[0] in taken_names(self._file.tree):
            self.imports.add(f"import {path.rpartition('.')[0]}")
            return path
        self.imports.add(statement)
        return otherwise
