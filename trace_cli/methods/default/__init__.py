"""The bundled models: whitened branches, and a ridge regression for each question."""
