# Ablation of gated fusion: the CORES expert alone.
extends: gated-fusion-w2vbert
branches:
  cores: {kind: cores}
