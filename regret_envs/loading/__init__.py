"""From what a user writes or brings to a game: specs, the registry, file formats and adapters."""
