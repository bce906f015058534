"""Magnetic mirror descent."""
