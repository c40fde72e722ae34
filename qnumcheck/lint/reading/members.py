"""Members of the project's classes and their instances, inherited ones included."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qnumcheck.lint.terms import Term

if TYPE_CHECKING:
    from qnumcheck.lint.reading.scopes import Function, Scope

# What is the same in every instance.
_CONSTANT = ("function", "class", "global", "literal")


def class_of(value: Term) -> Scope | None:
    """Return the body of a class, or of the class that a value is made from or annotated as."""
    while value.op in ("cast", "copy"):  # As in ``Model().to(device)``.
        value = value.args[0]
    if value.op == "call" and value.callee and value.callee.op == "class":
        value = value.callee
    elif value.op != "self":
        value = value.keywords.get("annotation", value)
    is_known = value.op in ("class", "self")
    return value.origin.scope.module.classes.get(value.text) if is_known else None


def lineage(body: Scope) -> list[Scope]:
    """Return a class and its known bases, each before its own bases."""
    if not body.bases:
        return [body]
    order: dict[Scope, None] = {}

    def visit(current: Scope, path: set[Scope]) -> None:
        for base in filter(None, map(class_of, reversed(current.module.bases(current)))):
            if base not in order and base not in path:
                visit(base, path | {base})
        order[current] = None

    visit(body, {body})
    return list(reversed(order))


def member(owner: Term, name: str, asker: Scope) -> Term | None:
    """Return a method, a class's constant, or an attribute that only ``__init__`` sets."""
    is_super = owner.op == "call" and owner.text == "super"
    body = asker.function.home if is_super and asker.function else class_of(owner)
    if body is None or not body.is_class:
        return None
    asker.module.note(name)
    modules = {asker.module.file.key: asker.module}
    for each in lineage(body)[is_super:]:
        modules[each.module.file.key] = each.module
        each.module.note(name)
        assignments = sum(module.outline.assignments.get(name, 0) for module in modules.values())
        if assignments > 1:
            return None
        if value := _set_at_start(each, name, asker) if assignments else each.variables.get(name):
            if value.function and _is_property(value):
                return None
            is_shared = value.op in _CONSTANT or value.number is not None or class_of(value)
            return value if owner.op in ("self", "class") or is_shared else None
    return None


def field_hints(owner: Term, name: str) -> dict[str, Term]:
    """Return what the class of a value declares about one of its attributes."""
    body = class_of(owner)
    for each in lineage(body) if body else ():
        each.module.note(name)
        if name in each.annotations:
            return each.module.declared(each, name)
    return {}


def call_methods(value: Term) -> list[Function]:
    """Return what runs when an instance is called."""
    is_instance = value.op != "class" and (value.text == "super" or class_of(value))
    names = ("forward", "__call__") if is_instance else ()
    found = (member(value, name, value.scope) for name in names)
    return [method.function for method in found if method and method.function]


def _is_property(value: Term) -> bool:
    names = value.scope.module.decorator_names(value.function) if value.function else ()
    return any(name.endswith(("property", "setter")) for name in names)


def _set_at_start(body: Scope, name: str, asker: Scope) -> Term | None:
    body.module.note("__init__")
    start = body.variables.get("__init__")
    if not (start and start.function and body.module.is_read) or asker.host.name.endswith("init__"):
        return None
    return body.module.read(start.function).variables.get(f"self.{name}")
