"""Erases thoughts for good: selects them, previews what goes with them, and removes them."""
