format: 2
name: prototypes-1
branches:
  logmel: {kind: logmel}
network:
  kind: prototypes
  branch: logmel
  bands: 80
  classes: 3
  human: false
  factor_size: 0
  labels: [0, 0]
  size: 8
  width: 2
  stride: [4, 4]
  crop_frames: 64
sources:
- {name: system-0, architecture: null, dataset: null, clips: 4}
- {name: system-1, architecture: null, dataset: null, clips: 4}
- {name: system-2, architecture: null, dataset: null, clips: 4}
factors: {}
scorer: maxlogit
temperature: 20.085408305605394
least_ratio: 1.0
calibration: null
recipe:
  name: prototypes-1
  method: prototypes
  branches:
    logmel: {kind: logmel}
  conditions: [clean]
  seed: 0
  scorer: maxlogit
  epochs: 2
  min_steps_per_epoch: 40
  batch_size: 8
  learning_rate: 0.003
  weight_decay: 0.0
  clip_norm: null
  clean_share: 0.5
  mixed_precision: true
  validate_every: 5
  targets: sources
  size: 8
  factor_size: 64
  prototype_weight: 0.0
  margin: 0.2
  scale: 30.0
  width: 2
  stride: [4, 4]
  crop_frames: 64
  trim_chance: 0.5
