"""Dual-branch gated fusion (Khan et al.)."""
