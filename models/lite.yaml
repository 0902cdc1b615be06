# The bundled renderer. These values were chosen by cross-validation on the training pairs.
steps: 1500
batch_size: 64      # each member takes an equal share
size: 32            # the loss looks at a 32x32 grid of each photo's pixels
learning_rate: 3e-3
schedule: cosine
validate_every: 250
precision: fp32
weight_decay: 0.5
exposure_jitter: 0.15
network:
  width: 32
  members: 4
