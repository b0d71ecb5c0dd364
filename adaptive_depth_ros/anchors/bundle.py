"""Bundle adjustment of one frame's corners against a few keyframes, in the network's own metres.

    minimise  sum_ik rho(|W_ik (project(R_k x_i + t_k q_i / z_i) - u_ik)|)
            + sum_i  rho((q_i - 1) / shape)  +  sum_k rho(|log(R_k R'_k^T)| / turn)

    x_i, z_i    corner i's ray, and the network's depth there
    q_i         its inverse depth over the network's
    u_ik, W_ik  where keyframe k shows it, and the whitening of that
    R_k, t_k    keyframe k from this frame. R'_k is what odometry says
    rho         the Cauchy loss

Odometry's translation does not appear, so a wrong one cannot bend the shape.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from adaptive_depth_ros.anchors.matching import Matches
from adaptive_depth_ros.geometry.pictures import median
from adaptive_depth_ros.geometry.poses import Doubles, Pose, displacement, rotation_vector

_SHAPE = 0.15
"""The network's error within one frame."""
_TURN_RAD = 0.005
"""Odometry's, from one keyframe to the next."""
_OUTLIER_SIGMAS, _USUAL_MISS = 2.0, 0.7


class Bundle(NamedTuple):
    """The solution, for K keyframes and N corners."""

    poses: list[Pose]
    shift_sigmas: Doubles
    """The standard deviation of each pose's translation, (K,)."""
    ratios: Doubles
    """q, (N,), from the matches alone."""
    sigmas: Doubles
    """The standard deviation of each q."""
    misses: Doubles
    """In sigmas, (K, N); NaN where there is no match."""
    misfit: float
    """1 if geometry explains the matches; more under blur, a rolling shutter or a wrong lens."""

    @property
    def shrunk(self) -> Doubles:
        """Each q drawn towards 1 by its doubt, as a start for another adjustment."""
        return (1 + (self.ratios - 1) / (1 + (self.sigmas / _SHAPE) ** 2)).clip(0.3, 3)


def adjust(
    rays: Doubles,
    inverse: Doubles,
    matches: Sequence[Matches],
    poses: Sequence[Pose],
    turns: Sequence[Pose | None],
    iterations: int,
    ratios: Doubles | None = None,
) -> Bundle:
    """Gauss-Newton from `poses`, for (3, N) `rays` with the network's (N,) `inverse` depth."""
    seen, whitening = (np.stack(part, 1).astype(float) for part in zip(*matches, strict=True))
    a, b, c = whitening
    found, now = a > 0, np.array(poses)
    count, q = len(now), np.ones_like(inverse) if ratios is None else ratios
    for iteration in range(iterations + 1):
        shift = now[:, :3, 3].T[..., None] * inverse
        turned = (now[:, :3, :3] @ rays).swapaxes(0, 1)
        point = turned + shift * q
        near = 1 / np.maximum(point[2], 0.05)
        u, v = point[:2] * near
        # The derivative of the whitened residual by the point, (3, 2, K, N).
        by_point = np.array([[a, 0 * a], [b, c], [-a * u - b * v, -c * v]]) * near
        residual = np.array([a * (u - seen[0]) + b * (v - seen[1]), c * (v - seen[1])])
        by_q = (by_point * shift[:, None]).sum(0)
        squares = (residual**2).sum(0)
        # Far from the solution every match misses, so the loss starts wide.
        width = max(_OUTLIER_SIGMAS**2, 2 * median(squares[found]))
        weights = _OUTLIER_SIGMAS**2 / (width + squares)
        q_information = (weights * by_q**2).sum((0, 1))
        q_gradient = (weights * by_q * residual).sum((0, 1))
        if iteration == iterations:
            break
        prior = 1 / (_SHAPE**2 + (q - 1) ** 2)
        q_information, q_gradient = q_information + prior, q_gradient + prior * (q - 1)
        x, y, z = turned
        dx, dy, dz = by_point
        by_pose = np.array(
            [y * dz - z * dy, z * dx - x * dz, x * dy - y * dx, *by_point * inverse * q]
        )
        weighted = by_pose * weights
        coupling = (weighted * by_q).sum(1).swapaxes(0, 1).reshape(6 * count, -1)
        # The Schur complement: each q is eliminated, since it meets no other.
        information = -(coupling / q_information) @ coupling.T
        gradient = np.einsum("jrkn,rkn->kj", weighted, residual).ravel()
        gradient -= coupling @ (q_gradient / q_information)
        for k, turn in enumerate(turns):
            own, spin = slice(6 * k, 6 * k + 6), np.arange(6 * k, 6 * k + 3)
            information[own, own] += (
                weighted[:, :, k].reshape(6, -1) @ by_pose[:, :, k].reshape(6, -1).T
            )
            if turn is not None:
                gap = rotation_vector(now[k] @ np.linalg.inv(turn))
                information[spin, spin] += (weight := 1 / (_TURN_RAD**2 + gap @ gap))
                gradient[spin] += weight * gap
        covariance = np.linalg.inv(information + 1e-3 * np.eye(6 * count))
        step = -covariance @ gradient
        q = (q - (q_gradient + step @ coupling) / q_information).clip(0, 5)
        for pose, change in zip(now, step.reshape(-1, 6), strict=True):
            pose[:3, :3] = displacement(change[:3], change[3:])[:3, :3] @ pose[:3, :3]
            pose[:3, 3] += change[3:]
    change = -q_gradient / (q_information + 1e-9)
    misses = np.sqrt(((residual + by_q * change) ** 2).sum(0))
    return Bundle(
        list(now),
        np.sqrt(abs(covariance.diagonal()).reshape(-1, 6)[:, 3:].sum(1)),
        q + change,
        1 / np.sqrt(q_information + 1e-9),
        np.where(found, misses, np.nan),
        max(median(misses[found]) / _USUAL_MISS, 1),
    )
