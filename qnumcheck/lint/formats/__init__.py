"""The output formats, one to a file. Each has ``render(report, rules) -> str``."""

from qnumcheck.lint.formats import github, json, sarif, text

FORMATS = {
    "text": text.render,
    "json": json.render,
    "sarif": sarif.render,
    "github": github.render,
}
