# Structured prototypes (Rubio et al., arXiv 2607.03134), strategy 1: a frozen prototype for each source.
# docs/papers.md lists our choices.
method: prototypes
branches:
  logmel: {kind: logmel}
conditions: [clean]
targets: sources
size: 128
prototype_weight: 0  # lambda

epochs: 25
min_steps_per_epoch: 100  # MLAAD has about 350
batch_size: 32
learning_rate: 1.0e-3

width: 32
stride: [2, 4]
crop_frames: 96
trim_chance: 0.5
