"""What all methods' fits share: recipes, the run and the loop."""
