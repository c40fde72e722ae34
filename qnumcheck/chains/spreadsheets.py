"""Tables of counts as spreadsheets save them, rewritten in pyGSTi's own layout."""

import re

# What stands over the column of sequences, in a header row of the table's own.
_HEADING = re.compile(
    r'\s*+"?(?:circuits?|sequences?|gates|gate ?(?:string|sequence)s?)"? *+[,;\t](.*)',
    re.IGNORECASE,
)
_COLUMNS = re.compile(r'[\s"]*+##\s*+columns\s*+=', re.IGNORECASE)
_CELLS = {
    ",": re.compile(r'\s*+("?)(?:(?:[\w:]*:)?[-+0-9.eE]*|BAD)\1\s*+'),
    # No outcome:count, which would look like a gate's argument and its qubit.
    ";": re.compile(r'\s*+("?)(?:[-+0-9.,eE]*|BAD)\1\s*+'),
}
_ENDS_IN_A_COUNT = re.compile(r"\s[0-9.]++\Z")


def in_plain_layout(lines: list[str]) -> list[str]:
    """Part the cells by spaces, and drop their quotes and the empty ones at the end of a row."""
    lines = [_unpadded(line) for line in lines]
    rows = [line.partition("#")[0] for line in lines if _is_row(line)]
    if rows and (header := _HEADING.match(rows[0])) and rows[0] in lines:
        lines[lines.index(rows.pop(0))] = "## Columns = " + header[1].replace("\t", ",")
    # A semicolon also begins the argument of a gate, as in Gzr;0.5, so the file must show a table.
    is_table = any(map(_COLUMNS.match, lines)) or all(len(_split(r, ";")) > 2 for r in rows)
    delimiters = ";," if is_table else ","
    return [(_spaced(x, delimiters) if _is_row(x) else x).replace('"', " ") for x in lines]


def _unpadded(line: str) -> str:
    # Files that were joined end to end have byte-order marks inside.
    return line.removeprefix("\ufeff").rstrip(",; \t")


def _is_row(line: str) -> bool:
    return line.lstrip(' \t"')[:1] not in ("", "#")


def _spaced(line: str, delimiters: str) -> str:
    content = line.partition("#")[0].rstrip(",; \t")
    for delimiter in delimiters:
        head, *cells = _split(content, delimiter)
        # In "Gx 1,000" the comma may part the thousands.
        is_ambiguous = delimiter == "," and cells and _ENDS_IN_A_COUNT.search(head[-100:])
        if cells and not (is_ambiguous and cells[0][:1].isdigit()):
            return " ".join([head, *(cell.strip(' \t"') or "?" for cell in cells)])
    return line


def _split(content: str, delimiter: str) -> list[str]:
    """Return what comes before the counts at the end of a row, and then each of those."""
    parts = content.split(delimiter)
    start = len(parts)
    while start > 1 and _CELLS[delimiter].fullmatch(parts[start - 1]):
        start -= 1
    return [delimiter.join(parts[:start]), *parts[start:]]
