"""Who runs the jobs and when: the tasks, their schedules, the worker, and control by hand."""
