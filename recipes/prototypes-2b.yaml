# Strategy 2.B: as 2.A, with 32 values left over that have no prototype.
extends: prototypes-2a
factor_size: 48
prototype_weight: 0.05
