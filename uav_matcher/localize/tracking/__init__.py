"""A position for every frame: map fixes, and optical flow between them."""
