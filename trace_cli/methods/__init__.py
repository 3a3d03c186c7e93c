"""One folder for each method: its network, its recipe and its fit."""
