import numpy as np

def to_votes(volume: np.ndarray, valid: np.ndarray, least_z: float, gain: float) -> None: ...
def best_warps(
    votes: np.ndarray, shifts: np.ndarray, height: int, width: int
) -> tuple[np.ndarray, np.ndarray]: ...
def agreeing(
    matches: np.ndarray, models: np.ndarray, tolerance: float, share: float, strict: bool
) -> tuple[np.ndarray, np.ndarray]: ...
def grow_similarity(
    seen: np.ndarray,
    mapped: np.ndarray,
    core: np.ndarray,
    tolerance: float,
    share: float,
    rounds: int,
) -> tuple[complex, complex, np.ndarray]: ...
