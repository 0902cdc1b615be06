"""Showing what a dataset holds, in figures and in pictures."""
