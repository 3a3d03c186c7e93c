extends: default
branches:
  spectrum: {kind: fingerprint, parts: [spectrum]}
  texture: {kind: fingerprint, parts: [texture, phase, cepstrum, pulses, coupling, correlation]}
  ripple: {kind: fingerprint, parts: [ripple]}
projections:
  spectrum: {width: 898, shrinkage: 0.02}
  texture: {width: 1024, shrinkage: 0.1}
  ripple: {width: 1025, shrinkage: 0.4}
detector: {texture: 1, spectrum: 0.5, ripple: 0.3}
least_ratio: 10  # its detector follows recording chains, so false alarms come an origin at a time
nonspeech_weight: 1  # without the encoder, music is harder to tell from speech
