# Ablation of gated fusion: both experts side by side, with no gate.
extends: gated-fusion-w2vbert
gated: false
