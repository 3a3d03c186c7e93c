"""From speech windows to features."""
