"""One training loop, and what each network brings to it."""
