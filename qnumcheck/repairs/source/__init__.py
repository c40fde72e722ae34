"""The user's source: reading formulas from it, patching it, and running it as patched."""
