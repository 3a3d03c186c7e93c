# With --from, the last step of the bundled default model. See docs/model.md.
extends: default
copies: 0.3
dev_rows: 1  # radio is rare, so the thresholds stay those of other audio
