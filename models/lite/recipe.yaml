name: lite
method: ridge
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
conditions:
- clean
- codec
- random:1
seed: 0
scorer: maxlogit
projections:
  spectrum:
    width: 898
    shrinkage: 0.02
  texture:
    width: 1024
    shrinkage: 0.1
  ripple:
    width: 1025
    shrinkage: 0.4
penalty: 0.65
detector:
  texture: 1.0
  spectrum: 0.5
  ripple: 0.3
detector_penalty: 0.15
leak: 0.1
copies: 2.0
nonspeech_weight: 1.0
least_ratio: 10.0
folds: 5
dev_rows: 3200
