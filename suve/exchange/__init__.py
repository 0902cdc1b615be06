"""Writing and reading the PNG folders in which SUVE's authors publish."""
