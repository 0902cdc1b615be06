"""`suve degrade`: plan the variants of clips, write them, and draw a sheet for each."""
