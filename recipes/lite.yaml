method: factored
conditions: [clean, opus, telephone, "random:1", "random:2"]
branches:
  spectrum: {kind: fingerprint, parts: [spectrum]}
  ripple: {kind: fingerprint, parts: [ripple]}
experts:
  robust: {inputs: [spectrum], width: 256, shrinkage: 0.1}
  clean: {inputs: [spectrum], width: 256, shrinkage: 0.1, conditions: [clean]}
  ripple: {inputs: [ripple], width: 1025, shrinkage: 0.5}
probes:
  speech: {inputs: [spectrum], penalty: 0.001}
  pristine: {inputs: [spectrum], penalty: 0.001}
  signal: {inputs: [spectrum], penalty: 0.003}
factors:
  architecture: {experts: {robust: 1, clean: 1, ripple: 1}, penalty: 1.0}
  dataset: {experts: {robust: 1, clean: 1}, penalty: 1.0}
