"""Ten times the length of a core, in each format that streams. The scans are a simulated block, mirrored."""

from __future__ import annotations

from collections.abc import Iterator

from benchmarks import inputs
from benchmarks.cores import by_bundle
from benchmarks.jobs import Row, Settings, by

_FORMATS = {".nii.gz": ".nii.gz", "TIFF stack": ".tif", "TIFF slices": "", "OME-Zarr": ".ome.zarr"}
_LARGE = 1024, 1024, 2048


def rows(settings: Settings) -> Iterator[Row]:
    short, long = ((settings.size // 2, settings.size // 2, settings.size * times) for times in (1, 10))
    for name, suffix in _FORMATS.items():
        ours, tenth = (by_bundle(settings, inputs.mirrored(shape, suffix)) for shape in (long, short))
        yield Row("core, length", "bundle", f"{by(long)}, {name}", ours, "ours on a tenth", tenth, growth=True)
    if settings.large:
        yield Row("core, large", "bundle", f"{by(_LARGE)}, .nii.gz", by_bundle(settings, inputs.mirrored(_LARGE)))
