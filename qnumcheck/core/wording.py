"""Phrases that all messages share."""

from collections.abc import Iterable


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return `` Did you mean 'x'?`` for the known name nearest to ``word``, or nothing."""
    from difflib import get_close_matches

    nearest = get_close_matches(word[:100], list(known), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


def printable(text: str) -> str:
    """Escape whatever a terminal would act on, so that a user's text stays text on one line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def counted(count: int, noun: str) -> str:
    """Return ``1 fix`` or ``1,200 fixes``."""
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('x') else 's'}"


def listed(names: Iterable[str], conjunction: str = "and") -> str:
    """Return ``a, b and c``, naming each once."""
    *rest, last = dict.fromkeys(names)
    return f"{', '.join(rest)} {conjunction} {last}" if rest else last


def device_label(name: object, emulated: bool) -> str:
    """Return the name of a device, marked if its results come from a model."""
    return f"{name} (emulated)" if emulated else str(name)
