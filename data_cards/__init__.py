"""Dataset cards; installed as `suve_data_cards`."""
