"""What the analysis of a file has read of other files, and so what its findings rest on.

A read is a word: the dotted name of a module that was looked for, a ``name_read``, a
``body_read``, or the key of a file for all of its text.
"""

from __future__ import annotations


def name_read(key: str, name: str) -> str:
    """What a name means, or that it means nothing, in a file's top level or one of its classes."""
    return f"{key}:{name}"


def body_read(key: str, function: str) -> str:
    return f"{key}#{function}"


class Reads:
    """The reads behind one result. Those of the results that it used are linked, not copied."""

    __slots__ = ("linked", "met_cycle", "words")

    def __init__(self) -> None:
        self.words: set[str] = set()
        self.linked: set[Reads] = set()
        # An import cycle cut the reading short, so the result depends on where that was entered.
        self.met_cycle = False

    def link(self, other: Reads) -> None:
        if other.words or other.linked:
            self.linked.add(other)
        self.met_cycle |= other.met_cycle

    def all_words(self) -> set[str]:
        words: set[str] = set()
        seen, level = {self}, {self}
        while level:
            words.update(*(reads.words for reads in level))
            level = {other for reads in level for other in reads.linked} - seen
            seen |= level
        return words
