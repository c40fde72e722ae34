"""Formulas apart from any source: their algebra, and a cheap search for better ones."""
