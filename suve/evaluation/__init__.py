"""Scoring files and datasets: pair them with their references, stream them, and report."""
