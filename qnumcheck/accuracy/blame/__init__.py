"""Finds the lines that made a result wrong."""
