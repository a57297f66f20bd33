"""Voids with closed forms, in a box of a given size in mm."""

import numpy as np
from scipy.spatial import KDTree


def positions(size_mm, spacing_mm):
    """Each voxel's centre, (x, y, z, 3), from the middle of the box."""
    axes = [
        (np.arange(n := round(size / step)) - (n - 1) / 2) * step
        for size, step in zip(size_mm, spacing_mm, strict=True)
    ]
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)


def direction(plunge_deg, trend_deg):
    plunge, trend = np.radians([plunge_deg, trend_deg])
    return np.array([np.cos(plunge) * np.cos(trend), np.cos(plunge) * np.sin(trend), np.sin(plunge)])


def sphere(points, radius, centre=(0.013, 0.021, 0.034)):
    return np.linalg.norm(points - centre, axis=-1) < radius


def slab(points, aperture, dip_deg=0, azimuth_deg=0):
    return np.abs(points @ direction(90 - dip_deg, azimuth_deg + 180) - 0.011) < aperture / 2


def tube(points, radius, plunge_deg=90, trend_deg=0):
    return np.linalg.norm(np.cross(points - 0.011, direction(plunge_deg, trend_deg)), axis=-1) < radius


def helix(points, radius, pitch, bore):
    """A tube of radius `bore` around a helix about z."""
    z = np.linspace(points[..., 2].min() - pitch / 4, points[..., 2].max() + pitch / 4, 4000)
    line = np.column_stack([radius * np.cos(2 * np.pi * z / pitch), radius * np.sin(2 * np.pi * z / pitch), z])
    return np.isfinite(KDTree(line).query(points, distance_upper_bound=bore)[0])


def helix_tortuosity(radius, pitch):
    return np.hypot(1, 2 * np.pi * radius / pitch)
