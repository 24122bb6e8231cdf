"""The store: its tables, their migrations, and the journal through which they change."""
