"""A fitted model, corrected on the user's own labelled audio."""
