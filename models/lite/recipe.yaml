name: lite
method: factored
branches:
  spectrum:
    kind: fingerprint
    parts:
    - spectrum
  ripple:
    kind: fingerprint
    parts:
    - ripple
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
    width: 256
    shrinkage: 0.05
    weights:
    - 0.2
    - 1.0
    conditions: null
    leak: 0.0
  clean:
    inputs:
    - spectrum
    width: 256
    shrinkage: 0.05
    weights:
    - 1.0
    - 0.04
    conditions:
    - clean
    leak: 0.005
  ripple:
    inputs:
    - ripple
    width: 1025
    shrinkage: 0.4
    weights:
    - 1.0
    - 1.0
    conditions: null
    leak: 0.0
probes:
  speech:
    inputs:
      spectrum: 1.0
    penalty: 3.0e-05
    caution: 1.0
    axes: 1280
    conditions: null
  pristine:
    inputs:
      spectrum: 1.0
    penalty: 3.0e-05
    caution: 1.0
    axes: 1280
    conditions: null
  synthesised:
    inputs:
      spectrum: 1.0
      ripple: 0.5
    penalty: 0.0001
    caution: 1.0
    axes: 1280
    conditions: null
factors:
  architecture:
    experts:
      robust: 0.4
      clean: 1.0
      ripple: 1.5
    penalty: 5.0
  dataset:
    experts:
      robust: 1.0
      clean: 1.0
    penalty: 1.0
crowd_penalty: 0.07
least_ratio: 10.0
folds: 5
episodes: 16
dev_rows: 4200
