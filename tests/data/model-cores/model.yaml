format: 2
name: nearest-neighbour
branches:
  cores: {kind: cores}
network:
  kind: neighbours
  inputs: {cores: 66}
  classes: 3
  references: 12
  human: false
sources:
- {name: system-0, architecture: null, dataset: null, clips: 4}
- {name: system-1, architecture: null, dataset: null, clips: 4}
- {name: system-2, architecture: null, dataset: null, clips: 4}
factors: {}
scorer: maxlogit
temperature: 4.146763098161308
least_ratio: 1.0
calibration: null
recipe:
  name: nearest-neighbour
  method: neighbours
  branches:
    cores: {kind: cores}
  conditions: [clean]
  seed: 0
  scorer: maxlogit
  standardise: true
