"""Styles: what a renderer is told of the water, from a photo or from the generator."""
