"""An index that a process holds in memory, and keeps up to date from the change feed."""
