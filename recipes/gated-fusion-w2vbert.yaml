# Gated fusion on the encoder that tracecli downloads itself.
extends: gated-fusion
branches:
  ssl: {kind: w2vbert, taps: ["4.out"]}
  cores: {kind: cores}
ood_held_out: 0.3  # a source that was trained on as OOD cannot also set an honest threshold
