# UVENet as its paper trains it: days on a CPU. See uvenet-small.yaml.
steps: 80000
batch_size: 16
size: 256
learning_rate: 4e-4
schedule: cosine
validate_every: 1000
redegrade: 0          # the share of windows that GUPDM's generators degrade further
network:
  frames: 5           # 1, 3, 5 or 7
  faam_scales: 4      # FAAM on the first 0 to 4 scales
  shift: 3
  aggregation: gated  # depthwise, pointwise, both, or gated (both, and the channel gate)
  grm: true
  widths: [96, 192, 384, 768]
  depths: [3, 3, 9, 3]
  decoder_width: 96
  grm_width: 64
