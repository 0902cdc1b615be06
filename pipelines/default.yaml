# What `suve build` does unless told otherwise: every key keeps its default. docs/building.md lists them.
