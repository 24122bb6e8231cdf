"""Serves the part of mem0's hosted REST protocol that its own clients use for memories.

`routes` takes a request apart, `arguments` validates it, and `operations` calls the library.
`records` converts between thoughts and mem0's memories, and `filters` reads mem0's filters.
"""
