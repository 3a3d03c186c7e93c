"""From features to embeddings and logits."""
