"""Checking a user's own chain code: the chains' oracle, budget, verdict and usual mistakes."""
