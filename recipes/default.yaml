method: factored
conditions: [clean, opus, telephone, "random:1", "random:2"]
branches:
  spectrum: {kind: fingerprint, parts: [spectrum]}
  texture: {kind: fingerprint, parts: [texture, phase, cepstrum, pulses]}
  ripple: {kind: fingerprint, parts: [ripple]}
  ssl: {kind: w2vbert, taps: [2.out, 3.out], statistics: [mean]}
experts:
  robust: {inputs: [spectrum, texture], width: 512, shrinkage: 0.2}
  clean: {inputs: [spectrum, texture], width: 512, shrinkage: 0.2, conditions: [clean]}
  ripple: {inputs: [ripple], width: 1025, shrinkage: 0.5, weight: 0.7}
  ssl: {inputs: [ssl], width: 256, shrinkage: 0.2, weight: 0.3}
probes:
  speech: {inputs: [ssl], penalty: 0.001}
  pristine: {inputs: [spectrum, texture], penalty: 0.001}
  ssl: {inputs: [ssl], penalty: 0.003}
  signal: {inputs: [spectrum, texture], penalty: 0.003}
factors:
  architecture: {experts: {robust: 1, clean: 1, ripple: 1}, penalty: 1.0}
  dataset: {experts: {ssl: 1}, penalty: 1.0}
