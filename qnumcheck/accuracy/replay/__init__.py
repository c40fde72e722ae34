"""Runs a program again: as its framework does, and exactly."""
