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
min_steps_per_epoch: 200  # MLAAD has about 350
batch_size: 32
learning_rate: 3.0e-3

width: 16  # thin enough for a CPU; prototypes-1-full has the usual 64
stride: [1, 4]
crop_frames: 64
trim_chance: 0.5
