# docs/model.md explains each part.
method: factored
conditions: [clean, opus, telephone, "random:1", noise, room]
episodes: 32
dev_rows: 3200
branches:
  spectrum: {kind: fingerprint, parts: [spectrum]}
  texture: {kind: fingerprint, parts: [texture, phase, cepstrum, pulses, coupling, correlation]}
  ripple: {kind: fingerprint, parts: [ripple]}
  ssl: {kind: w2vbert, taps: [4.hidden, 4.spread]}
experts:
  spectrum: {inputs: [spectrum], width: 898, shrinkage: 0.005, weights: [1, 0.05, 0.02, 0.02], conditions: [clean], leak: 0.005}
  texture: {inputs: [texture], width: 640, shrinkage: 0.1, weights: [0.8, 0.06, 0.03, 0.02], conditions: [clean], leak: 0.005}
  coded: {inputs: [spectrum], width: 898, shrinkage: 0.005, weights: [0.1, 0.5, 0.1, 0.1], conditions: &mild [clean, opus, telephone]}
  robust: {inputs: [spectrum, texture, ssl], width: 256, shrinkage: 0.05, weights: [0.02, 0.1, 0.8, 1]}
  ripple: {inputs: [ripple], width: 1025, shrinkage: 0.4, weights: [1.2, 0.9, 0.6, 0.3], conditions: [clean, opus], leak: 0.05}
  ssl: {inputs: [ssl], width: 512, shrinkage: 0.03, weights: [0.9, 1.1, 0.8, 0.4], conditions: *mild, leak: 0.02}
probes:
  speech: {inputs: {ssl: 1}, penalty: 0.0003, caution: 0.5, axes: 768}
  pristine: {inputs: &channel {spectrum: 1, texture: 1, ssl: 1}, penalty: 0.00003, axes: 448}
  noisy: {inputs: *channel, penalty: 0.00003, axes: 256}
  reverberant: {inputs: *channel, penalty: 0.00003, axes: 256}
  synthesised: {inputs: &origin {ssl: 1, texture: 0.6}, penalty: 0.0001, caution: 3, conditions: *mild}
  noisy-synthesised: {inputs: *origin, penalty: 0.0001, caution: 3, axes: 1024, conditions: [clean, noise]}
  rough-synthesised: {inputs: *origin, penalty: 0.0001, caution: 3, axes: 1024, conditions: ["random:1", noise, room]}
  resynthesised: {inputs: {ssl: 1, texture: 1}, penalty: 0.0002, caution: 3, axes: 768, conditions: *mild}
factors:
  architecture: {experts: {spectrum: 0.4, texture: 0.6, coded: 0.4, ripple: 1.5, ssl: 0.5}, penalty: 5}
  dataset: {experts: {ssl: 1}, penalty: 0.1}
