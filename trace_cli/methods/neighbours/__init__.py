"""The nearest-neighbour baseline."""
