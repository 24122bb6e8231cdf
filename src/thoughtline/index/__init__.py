"""Finds the passages worth ranking."""
