"""Measuring heads-up hold'em without its tree: local best response, and AIVAT with equity for values."""
