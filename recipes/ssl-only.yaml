# Ablation of gated fusion: the SSL expert alone.
extends: gated-fusion-w2vbert
branches:
  ssl: {kind: w2vbert, taps: ["4.out"]}
