"""A network for other run-times."""

from __future__ import annotations

import sys

from custom_nets.commands.bundles import SHIPPED
from custom_nets.options.values import as_choice, as_path
from custom_nets.utils.conventions import LithosegError


def export(job: str, *, out: str, bundle: str | None = None) -> None:
    """Writes a network as ONNX with a free image size, once ONNX Runtime has given PyTorch's results with it.

    Args:
        job: core or log.
        out: the file, as NAME.onnx.
        bundle: a bundle's zip or folder, a training run or a checkpoint, in place of the shipped weights.
    """
    job, path = as_choice("job", job, SHIPPED), as_path("out", out)
    if path.suffix.lower() != ".onnx":
        raise LithosegError(f"--out is {out!r}; give a file's name that ends in .onnx.")
    checkpoint = SHIPPED[job] if bundle is None else as_path("bundle", bundle)
    from custom_nets.bundle.onnx_export import export_onnx

    difference = export_onnx(checkpoint, job, path)
    print(f"Wrote {path}. Its logits in ONNX Runtime are within {difference:.1g} of PyTorch's.", file=sys.stderr)
