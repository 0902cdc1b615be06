"""A versioned, checksummed and documented copy of a dataset, and its ways to the hosts."""
