"""How a report, and an error, show in a notebook."""

from html import escape
from traceback import extract_tb

from qnumcheck.core.frames import is_user_file, place
from qnumcheck.core.wording import printable

_COLOURS = {True: "#2e9e5b", False: "#d9480f", None: "#868e96"}
_TINTS = {"+": f"{_COLOURS[True]}30", "-": f"{_COLOURS[False]}30"}


class Displayed:
    """Shows in Jupyter as its ``str``, under a bar in the colour of ``ok``, if it has that.

    The first line is bold, as is the first of its ``conclusion``. A ``diff`` is tinted.
    """

    def _repr_html_(self) -> str:
        heading, *lines = str(self).split("\n")
        verdict = getattr(self, "conclusion", "").partition("\n")[0]
        patch = set(getattr(self, "diff", "").split("\n"))

        def marked(line: str) -> str:
            if line in patch and (tint := _TINTS.get(line[:1])):
                return f'<span style="background: {tint}">{escape(line)}</span>'
            return f"<strong>{escape(line)}</strong>" if line and line == verdict else escape(line)

        colour, body = _COLOURS[getattr(self, "ok", None)], "\n".join(map(marked, lines))
        # The classes keep MathJax from the dollar signs in a user's source. Jupyter's own style
        # gives <pre> the font of the text, in which no table lines up.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore" style="border-left: 4px solid {colour}; '
            f'padding: 0.3em 0.8em"><strong>{escape(heading)}</strong>'
            '<pre style="font: 0.95em/1.35 monospace; white-space: pre-wrap; background: none; '
            f'margin: 0.4em 0 0">{body}</pre></div>'
        )

    def _repr_mimebundle_(self, **selection: object) -> dict[str, str]:
        return {"text/plain": str(self)}


def own_traceback(error: BaseException) -> list[str]:
    """Return the user's own lines that led to an error and to its cause, and then its message."""
    frames = [
        frame
        for each in (error, error.__cause__)
        if each
        for frame in extract_tb(each.__traceback__)
    ]
    lines = [f"{place(x.filename, x.lineno)}: {x.line}" for x in frames if is_user_file(x.filename)]
    message = f"{type(error).__name__}: {error}"
    return list(map(printable, [*dict.fromkeys(lines), *message.split("\n")]))
