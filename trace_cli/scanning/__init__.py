"""From recordings and streams to verdicts."""
