"""Lists, renames, merges, exports and erases the projects of a store."""
