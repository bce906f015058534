"""Running work in this process, on workers of our own, or on an executor. Nothing here knows about games."""
