"""The one way from scores to a verdict: scorers, thresholds and the timeline."""
