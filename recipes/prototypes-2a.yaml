# Strategy 2.A: each prototype is an architecture's vector followed by a dataset's.
extends: prototypes-1
targets: factors
factor_size: 64
