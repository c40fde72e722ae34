"""What a type annotation says about a value: its type, and the dtype of its entries."""

from qnumcheck.lint.reading.calls import spelling
from qnumcheck.lint.reading.operations import DTYPES
from qnumcheck.lint.terms import Term, parts

_WRAPPERS = ("Annotated", "Final", "ClassVar")
_ARRAYS = ("NDArray", "ndarray")


def hints(annotation: Term) -> dict[str, Term]:
    """Return the keywords ``annotation`` and ``dtype``, as far as they are certain."""
    if annotation.op in ("global", "class"):
        return {"annotation": annotation}
    if annotation.op == "or":
        return _one_of(annotation.args)
    if annotation.op != "index":
        return {}
    generic, inside = annotation.args
    items = inside.args if inside.op == "sequence" else (inside,)
    name = spelling(generic)
    if name in ("Optional", "Union"):
        return _one_of(items)
    if name in _WRAPPERS or generic.text.startswith("jaxtyping."):
        found = hints(items[0]) if items else {}
        # jaxtyping's ``Complex64[Array, "n"]`` names the dtype outside.
        if name.lower() in DTYPES and name != "Float":
            found["dtype"] = Term("literal", (), generic.node, generic.place, text=name.lower())
        return found
    if name in _ARRAYS:
        named = [part for part in parts(inside) if part.library and spelling(part) in DTYPES]
        return {"annotation": generic, **({"dtype": named[0]} if len(named) == 1 else {})}
    return hints(generic) if generic.op == "class" else {}


def _one_of(choices: tuple[Term, ...]) -> dict[str, Term]:
    given = [choice for choice in choices if not choice.is_none]
    return hints(given[0]) if len(given) == 1 else {}
