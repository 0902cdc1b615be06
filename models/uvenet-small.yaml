# A narrow UVENet that learns in minutes on a laptop's CPU. On a few hundred frames, more steps
# only learn the rooms by heart.
steps: 1500
batch_size: 8
size: 64
learning_rate: 4e-3
warmup_steps: 50
validate_every: 500
fresh: true
network:
  widths: [32, 64, 96, 128]
  depths: [1, 1, 2, 1]
  decoder_width: 24
  grm_width: 16
  skip: true
