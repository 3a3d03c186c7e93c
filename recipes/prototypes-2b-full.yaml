# Strategy 2.B at full size, for a GPU.
extends: prototypes-2a-full
factor_size: 48
prototype_weight: 0.05
