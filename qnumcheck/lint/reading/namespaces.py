"""Backend objects: values that stand for whichever array library is in use."""

import re

from qnumcheck.lint.terms import Term

_CUSTOMARY = frozenset({"xp", "np", "jnp", "xnp", "backend"})
_SUBMODULES = ("linalg", "special", "numpy", "scipy")
# These compute exactly or in any precision, or the call is a method of the class around it.
_NEVER = re.compile(r"self|cls|sym\w*|sp|mp|mpmath|ctx|\w*context|gmpy2?|decimal|casadi")
# No array has a method of such a name that takes an argument.
_TELLTALE = re.compile(
    r"\.(?:sqrtm?|exp(?:m1?)?|log(?:1p|2|10)|(?:a|arc)?(?:sin|cos|tan)h?|conj|abs|real"
    r"|eig(?:vals)?h?|einsum|tensordot|zeros_like)\((?!\s*(?:\)|\w+=))"
)
_RECEIVER = re.compile(r"(\w+)(?:\.linalg)?$")


def namespaces_in(code: str) -> frozenset[str]:
    """Return the names that some code uses as a library, such as that of ``engine.sqrt(x)``."""
    ends = (found.start() for found in _TELLTALE.finditer(code))
    names = {found[1] for end in ends if (found := _RECEIVER.search(code, max(0, end - 40), end))}
    return frozenset(name for name in names if not _NEVER.fullmatch(name)) - _CUSTOMARY


def is_namespace(term: Term) -> bool:
    """Recognise a backend object by its name, or by how its file uses it."""
    if term.op == "global":  # What another library calls ``cos`` need not round at all.
        return not term.library and not _CUSTOMARY.isdisjoint(term.text.split(".")[1:-1][-2:])
    if term.op == "attribute" and term.text in _SUBMODULES and is_namespace(term.args[0]):
        return True
    return bool(term.names) and (
        term.names[0] in _CUSTOMARY or term.names[0] in term.scope.module.outline.namespaces
    )
