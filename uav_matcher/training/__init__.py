"""Training HardNet on aerial imagery. Needs the `train` extra."""
