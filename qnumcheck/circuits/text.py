"""The characters of OpenQASM and pyGSTi text."""

import re

from qnumcheck.core.files import with_line_feeds


def normalise_text(text: str) -> str:
    """Drop a byte-order mark and a DOS end-of-file mark, and end every line with a line feed.

    Neither format names an encoding. A byte that is not UTF-8 means its character in Latin-1.
    """
    text = with_line_feeds(text.lstrip("\ufeff").removesuffix("\x1a"))
    return re.sub("[\udc80-\udcff]", lambda escape: chr(ord(escape[0]) & 0xFF), text)
