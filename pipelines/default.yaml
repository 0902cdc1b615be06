# What `suve build` does unless told otherwise. Other recipes, then flags, override these keys.
renderer:             # lite, uwnr or physical; empty: the one that `weights` holds, or else lite
weights:              # a checkpoint; paths start at the recipe's folder
styles:               # a folder of underwater photos; empty: the built-in generator
require_styles: false # refuse to build without `styles`
variants: 3           # underwater versions of each video, up to 256
stride:               # keep every Nth frame; empty: 5 for NYU's raw release, 1 for the rest
size: 460x620         # HEIGHTxWIDTH
lists:                # a folder with the authors' two list files, for their scenes and split
scenes:               # instead of lists: `name: {side: train}` for each scene, as a release writes it
max_videos:           # draw this many scenes if the source holds more; empty: all
seed: 0
precision: auto       # of the uwnr network: auto, fp32, bf16 or fp16
