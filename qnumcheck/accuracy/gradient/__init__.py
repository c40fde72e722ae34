"""Compares automatic derivatives with differences of the exact function."""
