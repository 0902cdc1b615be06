# The published network and losses on small crops: about 20 minutes on one core.
steps: 4400
batch_size: 8
size: 64
validate_every: 400
