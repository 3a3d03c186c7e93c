"""Whether recordings share a system: `compare` and `cluster`."""
