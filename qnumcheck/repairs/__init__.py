"""Writes a fix for the line that ``check`` blames, tries it, and hands over the patch."""

from qnumcheck.repairs.repairing import repair
from qnumcheck.repairs.result import Repair

__all__ = ["Repair", "repair"]
