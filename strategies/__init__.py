"""Hypothesis strategies for angles, gates and circuits."""
