"""Advice for a torch model, from real runs. Importing a module of this package imports torch."""
