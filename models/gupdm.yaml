# GUPDM as its paper trains it. 200 epochs of LSUI's 4,500 pairs are 112,500 steps.
steps: 112500
batch_size: 8
size: 256
learning_rate: 1e-4       # of PMS, which learns at every step
schedule: constant
validate_every: 500
ads_learning_rate: 1e-4
ads_every: 10
atmosphere_variants: 3    # 0 switches the generator off
tds_learning_rate: 1e-6
tds_every: 11
transmission_variants: 3  # 0 switches the generator off
joint: false              # true: one optimiser updates all three parts at every step
ssim_weight: 0.04
perceptual_weight: 0.02
network:
  width: 64
  ads: true
  tds: true
  tgfe: true
  tc: true
  mfe: true
  hhh: true               # the paper's 3H block
  hmh: true
