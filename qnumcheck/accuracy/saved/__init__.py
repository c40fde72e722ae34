"""Judges a result that was saved on another device, and finds the arithmetic behind it."""
