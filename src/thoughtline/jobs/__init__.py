"""Background work: what follows a write, the queue, its schedules and its workers."""
