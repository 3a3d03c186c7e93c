name: default
method: factored
branches:
  spectrum:
    kind: fingerprint
    parts:
    - spectrum
  texture:
    kind: fingerprint
    parts:
    - texture
    - phase
    - cepstrum
    - pulses
  ripple:
    kind: fingerprint
    parts:
    - ripple
  ssl:
    kind: w2vbert
    taps:
    - 2.out
    - 3.out
    - 4.hidden
    statistics:
    - mean
conditions:
- clean
- opus
- telephone
- random:1
seed: 0
scorer: maxlogit
experts:
  robust:
    inputs:
    - spectrum
    - texture
    width: 576
    shrinkage: 0.05
    weights:
    - 0.2
    - 1.1
    conditions: null
  clean:
    inputs:
    - spectrum
    - texture
    width: 832
    shrinkage: 0.05
    weights:
    - 1.0
    - 0.04
    conditions:
    - clean
  ripple:
    inputs:
    - ripple
    width: 1025
    shrinkage: 0.4
    weights:
    - 0.9
    - 0.55
    conditions: null
  ssl:
    inputs:
    - ssl[2048:6144]
    width: 288
    shrinkage: 0.1
    weights:
    - 0.35
    - 0.45
    conditions: null
probes:
  speech:
    inputs:
      ssl[2048:6144]: 1.0
    penalty: 0.0003
    caution: 1.0
  pristine:
    inputs:
      spectrum: 1.0
      texture: 1.0
    penalty: 3.0e-05
    caution: 1.0
  synthesised:
    inputs:
      ssl[2048:6144]: 1.0
      texture: 0.5
    penalty: 0.0001
    caution: 3.0
  clean-synthesised:
    inputs:
      ssl[2048:6144]: 1.0
      texture: 0.5
    penalty: 0.00012
    caution: 3.0
  resynthesised:
    inputs:
      ssl[2048:6144]: 1.0
      texture: 1.0
    penalty: 0.0002
    caution: 3.0
factors:
  architecture:
    experts:
      robust: 0.4
      clean: 1.0
      ripple: 1.5
    penalty: 5.0
  dataset:
    experts:
      ssl: 1.0
    penalty: 0.1
crowd_penalty: 0.07
folds: 5
episodes: 16
dev_rows: 4200
