# docs/model.md explains each part. The ssl branch holds 2.out, 3.out and 4.hidden, in that order.
method: factored
conditions: [clean, opus, telephone, "random:1"]
branches:
  spectrum: {kind: fingerprint, parts: [spectrum]}
  texture: {kind: fingerprint, parts: [texture, phase, cepstrum, pulses]}
  ripple: {kind: fingerprint, parts: [ripple]}
  ssl: {kind: w2vbert, taps: [2.out, 3.out, 4.hidden], statistics: [mean]}
experts:
  robust: {inputs: [spectrum, texture], width: 576, shrinkage: 0.05, weights: [0.2, 1.1]}
  clean: {inputs: [spectrum, texture], width: 832, shrinkage: 0.05, weights: [1, 0.04], conditions: [clean]}
  ripple: {inputs: [ripple], width: 1025, shrinkage: 0.4, weights: [0.9, 0.55]}
  ssl: {inputs: ["ssl[2048:6144]"], width: 288, shrinkage: 0.1, weights: [0.35, 0.45]}
probes:
  speech: {inputs: {"ssl[2048:6144]": 1}, penalty: 0.0003}
  pristine: {inputs: {spectrum: 1, texture: 1}, penalty: 0.00003}
  synthesised: {inputs: {"ssl[2048:6144]": 1, texture: 0.5}, penalty: 0.0001, caution: 3}
  clean-synthesised: {inputs: {"ssl[2048:6144]": 1, texture: 0.5}, penalty: 0.00012, caution: 3}
  resynthesised: {inputs: {"ssl[2048:6144]": 1, texture: 1}, penalty: 0.0002, caution: 3}
factors:
  architecture: {experts: {robust: 0.4, clean: 1, ripple: 1.5}, penalty: 5}
  dataset: {experts: {ssl: 1}, penalty: 0.1}
