"""Each input layout as scenes of RGB-D frames."""
