"""Fixes: writing them as edits, and applying them."""
