"""Recipes and the fits that they describe."""
