"""Protocols, trials and plots."""
