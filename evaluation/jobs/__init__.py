"""Running work on executors, and caching its results. Nothing here knows about games."""
