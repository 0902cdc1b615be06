# A narrow UVENet that learns in minutes on a laptop's CPU.
steps: 1500
batch_size: 4
size: 96
learning_rate: 2e-3
warmup_steps: 50
validate_every: 250
fresh: true
network:
  widths: [32, 64, 96, 128]
  depths: [1, 1, 2, 1]
  decoder_width: 24
  grm_width: 16
