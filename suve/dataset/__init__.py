"""The dataset on disk: writing, reading, splitting and checking it."""
