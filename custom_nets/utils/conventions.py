"""Conventions that every layer shares."""

from typing import Any

Item = dict[str, Any]
"""One core or log, as MONAI's dictionary transforms pass it on."""

UNLABELLED = -1
"""The value, in a decoded label (0 rock, 1 void), of a voxel that reaches neither loss nor metrics."""

ANY_SOLID = -2
"""In a decoded label of more classes, which go on from 2: not void, but of no known class."""

ROCK, VOID, OUTSIDE = 0, 1, 2
"""The phases of a core's voxels. What was not measured counts as outside the sample."""

SAMPLES = ("auto", "box")
"""Whether the sample is searched for in a scan, or fills it."""

MIN_SIDE = 24
"""A thinner scan is mirrored to this many voxels before a network sees it."""

UNSURE_WITHIN = (0.25, 0.75)
"""The probabilities of void between which a network counts as unsure."""

MASK_FORMATS = {"nifti": ".nii.gz", "tiff": ".tif", "zarr": ".ome.zarr"}
"""The suffix of a core's mask, by the ``format`` option."""

CONNECTIVITIES = (26, 6)
DEFAULT_CONNECTIVITY = 26
"""The neighbours that join voxels into one void."""

REFERENCES = ("auto", "north", "high_side")
"""What the left edge of a borehole image may face."""

TURNS = {"none": 0, "left": 1, "right": -1, "transpose": 0}
"""How a picture whose depth runs across is set upright, with the quarter turns anticlockwise that it takes."""

RESULT_UNITS = {"m": 1.0, "ft": 0.3048}
"""The units that a log's depths and densities can be given in, with their lengths in metres."""

MAX_STEP_M = 0.5
"""The coarsest step of an image log. A file with a coarser one counts its depths in some unit that it does not name."""

SETTINGS = ("cube", "air", "sleeve", "masked", "liner", "cradle", "pieces")
"""What surrounds a simulated core."""

LOOKS = ("optical", "acoustic", "electrical")
"""The tools that image a simulated well."""


class LithosegError(ValueError):
    """Something the user can put right. The message is one line: the file, the cause and the fix."""


def user_error(error: BaseException | None) -> LithosegError | None:
    """The `LithosegError` that caused `error`, however often MONAI has wrapped it.

    A package that one of MONAI's networks needs is the user's to install, so its absence counts as one.
    """
    while error is not None and not isinstance(error, LithosegError):
        if type(error).__name__ == "OptionalImportError":
            return LithosegError(f"MONAI needs another package: {str(error).splitlines()[0]} Install it with pip.")
        error = error.__cause__
    return error
