"""The network of models trained by 0.1.0 and 0.2.0."""
