"""Work that can wait: what follows a write, vectors, and the queue that holds the rest."""
