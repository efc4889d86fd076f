"""Training: sampling, augmentation, losses and the loop."""
