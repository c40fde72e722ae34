"""IPython's additions to Python, turned into Python with every line and column left in place."""

import re
from collections.abc import Sequence

from qnumcheck.lint.reading.outline import parse

# Cell magics whose body is Python that runs in the notebook's namespace.
_PYTHON_CELLS = frozenset({"time", "timeit", "capture", "prun", "debug"})
# IPython takes these for magics even without their %.
_BARE = """
    aimport alias autoawait autocall automagic autoreload bookmark cat cd clear colors conda config
    cp debug dirs edit env gui hist history less ll load load_ext logstart lprun ls lsmagic magic
    mamba man matplotlib memit micromamba mkdir more mv pdb pdef pdoc pinfo pip popd pprint
    precision prun psearch pushd pwd pycat pylab reload_ext rerun reset rm rmdir run save sc set_env
    store sx system tb time timeit unload_ext uv who who_ls whos xdel xmode
"""
_ARGUMENT = r"""(?!(?:if|in|is|and|or|not|for)\b)(?:[\w~$"']|[./-]++(?!=| +[^\s-]))"""
_MAGIC = re.compile(
    rf"\s*(?:[%!?]|[,;/]\w|[\w.*\[\]-]+\?\??\s*$|(?:{'|'.join(_BARE.split())}) +{_ARGUMENT})"
)
_CAPTURE = re.compile(r"(\s*[\w(\[*][^#=]*= *)(?=!(?!=)|%[a-zA-Z])")
_TIMER = re.compile(r"\s*%?(?:time|timeit|prun) +(?:-[nrpl] *\d+ +|-[oqct]+ +)*(?=[\w(\[])")


def without_magics(lines: Sequence[str]) -> list[str]:
    """Return the lines of a cell as Python, or none if the cell is in another language."""
    code = "\n".join(lines)
    header = re.match(r"(?:\s*%%\w.*)*", code)
    if header and not _PYTHON_CELLS.issuperset(re.findall(r"(?m)^\s*%%(\w+)", header[0])):
        return []
    if code.lstrip().startswith(">>> "):  # Pasted with its prompts, which become an indent.
        return [re.sub(r"^(>>>|\.\.\.)(?= |$)", "   ", line) for line in lines]
    if parses(code):
        return list(lines)
    python: list[str] = []
    statement = 0
    is_continued = False
    for line in lines:
        is_magic = _MAGIC.match(line) or _capture(line)
        if is_continued:
            python.append("")
        # A line inside brackets or a string may start with % too.
        elif is_magic and not _is_unfinished(python[statement:]):
            python.append(_as_python(line))
            statement = len(python) if line == line.lstrip() else statement
        else:
            python.append(line)
            continue
        is_continued = line.endswith("\\")
    return python


def parses(code: str) -> bool:
    """Tell whether the running Python can parse some code."""
    return not _fault(code)


def _capture(line: str) -> str:
    """Return the ``files = `` of ``files = !ls``, if that line is an assignment."""
    found = _CAPTURE.match(line)
    return found[1] if found and parses(f"{found[1].lstrip()}_") else ""


def _as_python(magic: str) -> str:
    target = "" if _MAGIC.match(magic) else _capture(magic)
    indent = magic[: len(magic) - len(magic.lstrip())]
    if timer := _TIMER.match(magic, len(target)):
        # Only %time gives the value of its code.
        start = target if target and re.match("%time ", timer[0]) else f"{target or indent}_;"
        timed = start.ljust(timer.end()) + magic[timer.end() :]
        if parses(timed.lstrip()):
            return timed
    return f"{target}_" if target else f"{indent}pass"


def _is_unfinished(lines: Sequence[str]) -> bool:
    return bool(
        re.search("never closed|unterminated triple|unexpected EOF", _fault("\n".join(lines)))
    )


def _fault(code: str) -> str:
    try:
        parse(code)
    except (SyntaxError, RecursionError, MemoryError, ValueError) as error:
        return repr(error.args[:1])
    return ""
