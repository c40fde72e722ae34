"""The lint rules, one to a file. Each file's ``RULE`` is found by its being here."""

from importlib import import_module
from pkgutil import iter_modules

from qnumcheck.lint.rule import Rule

RULES: tuple[Rule, ...] = tuple(
    sorted(
        (import_module(f"{__name__}.{found.name}").RULE for found in iter_modules(__path__)),
        key=lambda rule: rule.code,
    )
)
