"""Finds duplicates and conflicts, has them judged, and retires what is outdated."""
