"""Structured prototypes (Rubio et al.), and their ArcFace baseline."""
