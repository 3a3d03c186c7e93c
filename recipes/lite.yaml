method: factored
conditions: [clean, opus, telephone, "random:1"]
# Its detector follows recording chains, so false alarms come a corpus at a time, and more than dev shows.
least_ratio: 10
branches:
  spectrum: {kind: fingerprint, parts: [spectrum]}
  ripple: {kind: fingerprint, parts: [ripple]}
experts:
  robust: {inputs: [spectrum], width: 256, shrinkage: 0.05, weights: [0.2, 1]}
  clean: {inputs: [spectrum], width: 256, shrinkage: 0.05, weights: [1, 0.04], conditions: [clean], leak: 0.005}
  ripple: {inputs: [ripple], width: 1025, shrinkage: 0.4}
probes:
  speech: {inputs: {spectrum: 1}, penalty: 0.00003}
  pristine: {inputs: {spectrum: 1}, penalty: 0.00003}
  synthesised: {inputs: {spectrum: 1, ripple: 0.5}, penalty: 0.0001}
factors:
  architecture: {experts: {robust: 0.4, clean: 1, ripple: 1.5}, penalty: 5}
  dataset: {experts: {robust: 1, clean: 1}, penalty: 1.0}
