"""Handing a bundle to someone else."""

from __future__ import annotations

from custom_nets.bundle.metadata import WEIGHTS
from custom_nets.commands.bundles import SHIPPED, check_shipped
from custom_nets.io.bundle_archive import is_archive
from custom_nets.options.values import as_flag, as_path
from custom_nets.utils.conventions import LithosegError


def pack(bundle: str, *, out: str, overwrite: bool = False) -> None:
    """Writes one zip with a bundle's weights, configs and code, which runs without lithoseg.

    To sign or name the model, first edit authors or name in the bundle's configs/metadata.json.

    Args:
        bundle: core or log for a shipped bundle, or the folder of a bundle or a training run.
        out: the zip. Its name becomes that of the folder inside.
        overwrite: replace a zip that holds another model.
    """
    check_shipped()
    folder, archive = as_path("bundle", bundle), as_path("out", out)
    overwrite = as_flag("overwrite", overwrite)
    if str(bundle) in SHIPPED:
        if (folder / "configs").is_dir():
            raise LithosegError(f"{bundle} is both a shipped bundle and a folder here; write the folder as ./{bundle}.")
        folder = SHIPPED[str(bundle)]
    if not is_archive(archive) or archive.is_dir():
        raise LithosegError(f"--out is {out!r}; give a file's name that ends in .zip.")
    if not any((folder / name).is_file() for name in (WEIGHTS, "model.pt")):
        raise LithosegError(
            f"{folder}: no bundle with weights is there; give core, log, or the folder that training wrote."
        )
    from custom_nets.bundle.packing import pack_bundle

    pack_bundle(folder, archive, SHIPPED, overwrite)
    print(f"Wrote {archive} ({archive.stat().st_size / 1e6:.1f} MB).")
