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
    - coupling
    - correlation
  ripple:
    kind: fingerprint
    parts:
    - ripple
  ssl:
    kind: w2vbert
    taps:
    - 4.hidden
    - 4.spread
conditions:
- clean
- opus
- telephone
- random:1
- noise
- room
seed: 0
scorer: maxlogit
experts:
  spectrum:
    inputs:
    - spectrum
    width: 898
    shrinkage: 0.005
    weights:
    - 1.0
    - 0.05
    - 0.02
    - 0.02
    conditions:
    - clean
    leak: 0.005
  texture:
    inputs:
    - texture
    width: 640
    shrinkage: 0.1
    weights:
    - 0.8
    - 0.06
    - 0.03
    - 0.02
    conditions:
    - clean
    leak: 0.005
  coded:
    inputs:
    - spectrum
    width: 898
    shrinkage: 0.005
    weights:
    - 0.1
    - 0.5
    - 0.1
    - 0.1
    conditions:
    - clean
    - opus
    - telephone
    leak: 0.0
  robust:
    inputs:
    - spectrum
    - texture
    - ssl
    width: 256
    shrinkage: 0.05
    weights:
    - 0.02
    - 0.1
    - 0.8
    - 1.0
    conditions: null
    leak: 0.0
  ripple:
    inputs:
    - ripple
    width: 1025
    shrinkage: 0.4
    weights:
    - 1.2
    - 0.9
    - 0.6
    - 0.3
    conditions:
    - clean
    - opus
    leak: 0.05
  ssl:
    inputs:
    - ssl
    width: 512
    shrinkage: 0.03
    weights:
    - 0.9
    - 1.1
    - 0.8
    - 0.4
    conditions:
    - clean
    - opus
    - telephone
    leak: 0.02
probes:
  speech:
    inputs:
      ssl: 1.0
    penalty: 0.0003
    caution: 0.5
    axes: 768
    conditions: null
  pristine:
    inputs:
      spectrum: 1.0
      texture: 1.0
      ssl: 1.0
    penalty: 3.0e-05
    caution: 1.0
    axes: 448
    conditions: null
  noisy:
    inputs:
      spectrum: 1.0
      texture: 1.0
      ssl: 1.0
    penalty: 3.0e-05
    caution: 1.0
    axes: 256
    conditions: null
  reverberant:
    inputs:
      spectrum: 1.0
      texture: 1.0
      ssl: 1.0
    penalty: 3.0e-05
    caution: 1.0
    axes: 256
    conditions: null
  synthesised:
    inputs:
      ssl: 1.0
      texture: 0.6
    penalty: 0.0001
    caution: 3.0
    axes: 1280
    conditions:
    - clean
    - opus
    - telephone
  noisy-synthesised:
    inputs:
      ssl: 1.0
      texture: 0.6
    penalty: 0.0001
    caution: 3.0
    axes: 1024
    conditions:
    - clean
    - noise
  rough-synthesised:
    inputs:
      ssl: 1.0
      texture: 0.6
    penalty: 0.0001
    caution: 3.0
    axes: 1024
    conditions:
    - random:1
    - noise
    - room
  resynthesised:
    inputs:
      ssl: 1.0
      texture: 1.0
    penalty: 0.0002
    caution: 3.0
    axes: 768
    conditions:
    - clean
    - opus
    - telephone
factors:
  architecture:
    experts:
      spectrum: 0.4
      texture: 0.6
      coded: 0.4
      ripple: 1.5
      ssl: 0.5
    penalty: 5.0
  dataset:
    experts:
      ssl: 1.0
    penalty: 0.1
crowd_penalty: 0.07
least_ratio: 1.0
folds: 5
episodes: 32
dev_rows: 3200
