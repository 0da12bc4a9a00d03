"""The one training loop, with its recipes, losses and augmentation, and inference."""
