"""The surface of a mask, as binary PLY."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


def write_mesh(
    path: Path, mask: NDArray[np.bool_], spacing: Sequence[float], unit: str, origin: Sequence[int] = (0, 0, 0)
) -> None:
    """A closed surface that faces out of `mask` (x, y, z), whose first voxel's centre is at the index `origin`."""
    from skimage.measure import marching_cubes

    vertices, triangles = np.zeros((0, 3)), np.zeros((0, 3), np.int32)
    if mask.any():
        # Just under a half, so that voxels which share an edge are joined, as they are when they are counted.
        vertices, triangles, *_ = marching_cubes(np.pad(mask.T, 1), 0.499, allow_degenerate=True)
    faces = np.empty(len(triangles), [("corners", "u1"), ("vertices", "<i4", 3)])
    faces["corners"], faces["vertices"] = 3, triangles
    header = (
        f"ply\nformat binary_little_endian 1.0\ncomment lengths in {unit}\n"
        f"element vertex {len(vertices)}\nproperty float x\nproperty float y\nproperty float z\n"
        f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    )
    with path.open("wb") as file:
        file.write(header.encode())
        file.write(((vertices[:, ::-1] - 1 + origin) * spacing).astype("<f4").tobytes())
        file.write(faces.tobytes())
