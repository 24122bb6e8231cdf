"""Keeps registered folders of notes in sync with the store."""
