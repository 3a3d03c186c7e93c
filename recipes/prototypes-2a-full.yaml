# Strategy 2.A at full size, for a GPU.
extends: prototypes-1-full
targets: factors
factor_size: 64
