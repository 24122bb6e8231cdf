"""Brings files into the store."""
