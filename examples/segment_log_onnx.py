"""Segments a borehole image with onnxruntime, NumPy and Pillow alone.

    lithoseg export log --out log.onnx                          # once, where lithoseg is installed
    python segment_log_onnx.py log.onnx well.png well_seg.png   # anywhere

Unlike ``lithoseg log``, it knows nothing of nulls and pad gaps, takes no logarithm of resistivities, and picks no dips.
"""

import os
import sys
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Before its import, or ONNX Runtime reports usage over the network.

import numpy as np
import onnxruntime
from PIL import Image

OPPONENTS = np.array([[0.3, 0.5, 0.2], [0.5, 0, -0.5], [-0.25, 0.5, -0.25]], np.float32)  # Brightness and two hues.
TILE, HALO = 1024, 96  # Multiples of the network's stride.


def smooth(values: np.ndarray, size: int = 49) -> np.ndarray:
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(values, size - 1, "symmetric"), size)
    return np.convolve(np.median(windows, axis=1), np.full(size, 1 / size), "valid")


def scale(picture: Image.Image) -> np.ndarray:
    """(4, rows, columns): brightness and hues against their levels at each depth, and no nulls."""
    if picture.mode == "F" or picture.mode.startswith("I"):
        planes = np.asarray(picture, np.float32)[None]
    else:
        planes = np.tensordot(OPPONENTS, np.asarray(picture.convert("RGB"), np.float32), axes=(1, 2))
    if not (planes[0] > -999).all():
        sys.exit("The image has nulls; fill them, or use lithoseg log.")
    rows = np.arange(planes.shape[1])
    least, low, middle, high, most = np.quantile(planes[:, ::4], (0, 0.15, 0.5, 0.85, 1), axis=2, method="nearest")
    spread = smooth(high[0] - low[0]) / 2 + smooth(np.abs(middle[0] - smooth(middle[0])))
    spread = np.interp(rows, rows[::4], np.maximum(spread, 0.01 * smooth(most[0] - least[0])))[:, None]
    scaled = np.zeros((4, *planes.shape[1:]), np.float32)
    for channel, plane in enumerate(planes):
        centre = np.interp(rows, rows[::4], smooth(middle[channel]))[:, None]
        scaled[channel] = np.arcsinh((plane - centre) / np.where(spread > 0, spread, 1)).clip(-4, 4)
    return scaled


def segment(session: onnxruntime.InferenceSession, scaled: np.ndarray) -> np.ndarray:
    """In tiles along depth, with the log's own columns continuing it around the hole."""
    parts = []
    for top in range(0, scaled.shape[1], TILE):
        start = max(0, top - HALO)
        tile = np.pad(scaled[:, start : top + TILE + HALO], ((0, 0), (0, 0), (HALO, HALO)), "wrap")
        (logits,) = session.run(None, {"image": tile[None]})
        parts.append(logits[0, 0, top - start :, HALO:-HALO][:TILE] > 0)
    return np.concatenate(parts)


if __name__ == "__main__":
    if len(sys.argv) != 4 or Path(sys.argv[3]).exists():
        sys.exit("Usage: segment_log_onnx.py LOG.onnx IMAGE NEW_MASK.png")
    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(sys.argv[1], providers=["CPUExecutionProvider"])
    if session.get_modelmeta().custom_metadata_map.get("scaling") != "colour":
        sys.exit("This script prepares images for the compact network of logs; export that one.")
    mask = segment(session, scale(Image.open(sys.argv[2])))
    Image.fromarray(mask * np.uint8(255)).save(sys.argv[3])
