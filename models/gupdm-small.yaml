# A narrow GUPDM that learns in minutes on a laptop's CPU.
steps: 1100
batch_size: 8
size: 48
learning_rate: 1e-3
clip_norm: 0.5  # the codes multiply the features, and at this rate can blow them up
ads_learning_rate: 2e-4
tds_learning_rate: 1e-5
schedule: cosine
warmup_steps: 30
validate_every: 110
fresh: true
network:
  width: 16
