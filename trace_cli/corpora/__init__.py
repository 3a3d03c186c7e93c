"""Readers of labelled audio."""
