"""Helpers that know nothing of games: compiling, hashing, dynamic arrays and safe writes."""
