"""Typesense as the search index over either database."""
