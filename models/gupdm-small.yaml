# A narrow GUPDM that learns in minutes on a laptop's CPU.
steps: 1100
batch_size: 8
size: 48
learning_rate: 2e-3
ads_learning_rate: 1e-3
tds_learning_rate: 1e-5
schedule: cosine
warmup_steps: 30
validate_every: 110
network:
  width: 16
