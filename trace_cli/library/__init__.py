"""What users teach a model: the store, enrolment and calibration."""
