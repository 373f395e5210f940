"""Stored results as tables and fronts."""
