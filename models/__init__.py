"""Training settings, cards and bundled weights; installed as `suve_models`."""
