"""Writes a fix for the line that ``check`` blames, tries it, and hands over the patch.

A candidate passes three tests, each dearer than the last: its own formula in NumPy and mpmath,
``check`` of the patched function, and the trials on other inputs. So a rewrite may be a mere guess.

A new identity is one line in the table of ``formulas/identities.py``.
"""

from qnumcheck.repairs.repairing import repair
from qnumcheck.repairs.result import Repair

__all__ = ["Repair", "repair"]
