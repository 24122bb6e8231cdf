"""Reads thoughts: by a query, by id, or as a list."""
