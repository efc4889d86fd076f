"""The chunked store of probabilities."""
