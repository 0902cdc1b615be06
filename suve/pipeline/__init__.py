"""From a recipe and a source to finished video files."""
