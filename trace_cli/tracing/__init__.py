"""A loaded model with its library: scorers, thresholds and enrolment."""
