# docs/model.md explains each part.
method: ridge
conditions: [clean, codec, "random:1"]
branches:
  spectrum: {kind: fingerprint, parts: [spectrum]}
  texture: {kind: fingerprint, parts: [texture, phase, cepstrum, pulses, coupling, correlation]}
  ripple: {kind: fingerprint, parts: [ripple]}
  ssl: {kind: w2vbert, taps: [4.hidden, 4.spread]}
projections:
  spectrum: {width: 898, shrinkage: 0.02}
  texture: {width: 768, shrinkage: 0.1}
  ripple: {width: 1025, shrinkage: 0.4}
  ssl: {width: 1792, shrinkage: 0.05}
detector: {ssl: 1, texture: 0.6}
quarters: true
