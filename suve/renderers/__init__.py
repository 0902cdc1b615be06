"""Styles, and the renderers that put a frame under water."""
