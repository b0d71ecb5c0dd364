"""Give inverse depth of unknown scale and shift its metres."""

import math

import numpy as np
from numpy.typing import NDArray

_ROUNDS = 5
_OUTLIER_SIGMAS = 2.0


def fit_line(
    relative: NDArray, inverse_m: NDArray, sigma: NDArray | float, shift_sigma: float = math.inf
) -> tuple[float, float]:
    """The a >= 0 and b for which a relative + b is `inverse_m`, robustly and by relative error.

    `sigma` is each pair's, in log depth. `shift_sigma` is that of a prior which holds b to 0.
    """
    design = np.stack([relative, np.ones_like(relative)]).astype(float) / (inverse_m * sigma)
    target, weights = np.broadcast_to(1 / sigma, relative.shape), np.ones(len(relative))
    # The ridge settles a relative depth that does not vary.
    prior = np.diag([1e-9 * (design[0] @ design[0]) + 1e-30, shift_sigma**-2])
    for _ in range(_ROUNDS):
        weighted = design * weights
        line = np.linalg.solve(weighted @ design.T + prior, weighted @ target)
        weights = 1 / (1 + ((line @ design - target) / _OUTLIER_SIGMAS) ** 2)
    return (float(line[0]), float(line[1])) if line[0] > 0 else (0.0, float(np.median(inverse_m)))
