"""Work over many slides: manifests, batches, evaluation and tuning."""
