"""An atlas as a page, as JSON and on the terminal."""

from qnumcheck.report.atlas.data import as_json
from qnumcheck.report.atlas.page import as_html
from qnumcheck.report.atlas.summary import show

__all__ = ["as_html", "as_json", "show"]
