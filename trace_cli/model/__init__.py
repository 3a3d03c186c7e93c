"""The interface that methods meet, the model folder, and its dev data."""
