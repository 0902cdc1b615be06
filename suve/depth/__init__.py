"""Registration and hole filling."""
