"""Finding, decoding, windowing and degrading audio."""
