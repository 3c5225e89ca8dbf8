"""Between our east-north-up and forward-left-up, and MAVLink's axes. Each is its own inverse."""

import numpy as np

NED = np.array([[0.0, 1, 0], [1, 0, 0], [0, 0, -1]])
FRD = np.diag([1.0, -1, -1])


def swapped(rotation: np.ndarray) -> np.ndarray:
    """An attitude in the other convention."""
    return NED @ rotation @ FRD
