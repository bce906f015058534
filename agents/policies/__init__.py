"""Agents that do not learn: simple policies, tables, and OpenSpiel's policies."""
