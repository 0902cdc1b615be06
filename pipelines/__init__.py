"""Build recipes; installed as `suve_pipelines`."""
