"""The two bundles that come with lithoseg."""

from pathlib import Path

from custom_nets.utils.conventions import LithosegError

_PACKAGE = Path(__file__).parent.parent
# The wheel carries the bundles inside the package, and a checkout beside it.
BUNDLES = _PACKAGE / "bundles" if (_PACKAGE / "bundles").is_dir() else _PACKAGE.parent / "bundles"
KARST_BUNDLE = BUNDLES / "karst_ct_segmentation"
LOG_BUNDLE = BUNDLES / "logging_fracture_segmentation"
SHIPPED = {"core": KARST_BUNDLE, "log": LOG_BUNDLE}


def shipped_bundle(job: str) -> Path:
    """Fails in the copy of this package that a packed bundle carries, which has no shipped bundles."""
    if not BUNDLES.is_dir():
        raise LithosegError(
            f"{_PACKAGE}: this is a packed bundle's code; use python -m monai.bundle run, or lithoseg from elsewhere."
        )
    return SHIPPED[job]
