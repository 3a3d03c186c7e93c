name: radio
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
  ssl:
    kind: w2vbert
    taps:
    - 4.hidden
    - 4.spread
  quarters:
    kind: w2vbert
    taps:
    - 4.hidden
    - 4.spread
    over: quarters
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
    width: 768
    shrinkage: 0.1
  ripple:
    width: 1025
    shrinkage: 0.4
  ssl:
    width: 1792
    shrinkage: 0.05
penalty: 0.65
detector:
  ssl: 1.0
  texture: 0.6
detector_penalty: 0.15
leak: 0.1
copies: 0.3
nonspeech_weight: 0.25
quarters: true
splices: 2
quarter_penalty: 2.0
least_ratio: 1.0
folds: 5
dev_rows: 1
