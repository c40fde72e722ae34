"""How a report shows in a notebook."""

from html import escape

_COLOURS = {True: "#2e9e5b", False: "#d9480f", None: "#868e96"}


class Displayed:
    """Shows in Jupyter as its ``str``, under a bar in the colour of ``ok``, if it has that."""

    def _repr_html_(self) -> str:
        heading, _, body = str(self).partition("\n")
        colour = _COLOURS[getattr(self, "ok", None)]
        # The classes keep MathJax from the dollar signs in a user's source.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore" style="border-left: 4px solid {colour}; '
            f'padding: 0.3em 0.8em"><strong>{escape(heading)}</strong>'
            '<pre style="white-space: pre-wrap; background: none; margin: 0.4em 0 0">'
            f"{escape(body)}</pre></div>"
        )

    def _repr_mimebundle_(self, **selection: object) -> dict[str, str]:
        return {"text/plain": str(self)}
