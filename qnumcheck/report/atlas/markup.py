"""HTML in which every plain string is escaped."""

from collections.abc import Iterable
from typing import TypeAlias

from markupsafe import Markup, escape

from qnumcheck.core.wording import printable

Content: TypeAlias = "str | Iterable[Content] | None"


def tag(name: str, *content: Content, **attributes: object) -> Markup:
    """Return an element. ``class_`` is ``class``, ``aria_label`` is ``aria-label``."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_text(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{name}{written}>{_joined(content)}</{name}>")


def _joined(content: Content) -> str:
    if isinstance(content, str):
        return content if isinstance(content, Markup) else _text(content)
    return "".join(map(_joined, content or ()))


def _text(text: str) -> str:
    return escape("\n".join(map(printable, text.split("\n"))))
