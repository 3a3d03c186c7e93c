# Dual-branch gated fusion (Khan et al., arXiv 2606.10223), as published. docs/papers.md lists our choices.
method: gated-fusion
branches:
  ssl: {kind: wav2vec2, checkpoint: facebook/wav2vec2-large-xlsr-53}  # its last layer
  cores: {kind: cores}
conditions: [clean, noise, room]
clean_share: 0.85
scorer: sme

epochs: 150
min_steps_per_epoch: 87  # as on MLAAD, so that a smaller corpus gets as many steps
batch_size: 128
learning_rate: 1.0e-4
weight_decay: 0.01
clip_norm: 5
warm_up_epochs: 10

label_smoothing: 0.15
energy_weight: 0.5
gate_weight: 0.05
entropy_weight: 0.3
known_margin: -15
ood_margin: -2
gate_floor: 0.01
ood: [dev]
ood_held_out: 0
ood_batch_size: 64
