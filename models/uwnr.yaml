# UWNR as its paper trains it. 200 epochs of UIEB's 890 pairs are about 11,000 steps.
steps: 11000
batch_size: 16
size: 256
learning_rate: 2e-4
schedule: linear_second_half
validate_every: 250
weight_decay: 1e-6
l1_weight: 0.6
perceptual_weight: 0.5
dark_channel_weight: 0.5
light_field_weight: 0.5
network:
  width: 64
