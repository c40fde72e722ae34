"""An atlas's conclusions on the terminal."""

from rich.text import Text

from qnumcheck.atlas.conclusions import conclusions, gaps
from qnumcheck.atlas.result import Atlas
from qnumcheck.core.wording import printable
from qnumcheck.report.terminal import console


def show(atlas: Atlas) -> None:
    screen = console()
    for conclusion in conclusions(atlas):
        screen.print(Text.assemble((conclusion.headline, "bold"), "\n", conclusion.detail, "\n"))
    for gap in gaps(atlas):
        screen.print(printable(gap), style="yellow", soft_wrap=True)
