"""Work that can follow a write."""
