"""The folder of a training run, which is a complete bundle."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import Any

from custom_nets import __version__
from custom_nets.conventions import LithosegError
from custom_nets.io.atomic import atomic_write, make_folder, write_json
from custom_nets.io.checkpoint import Model, load_model

BEST, LAST, RESUME, RECORD = "model.pt", "model_last.pt", "resume.pt", "training.json"
CURVE, EVENTS = "learning_curve.png", "tensorboard"
_WEIGHTS, _METADATA = Path("models", "model.pt"), Path("configs", "metadata.json")
_CARD_START = "<!-- written by lithoseg -->\n"


def read_metadata(bundle: Path) -> dict[str, Any]:
    """A bundle's ``metadata.json``, or nothing if it has none that can be read."""
    try:
        metadata = json.loads((bundle / _METADATA).read_bytes())
    except (OSError, ValueError):
        return {}
    return metadata if isinstance(metadata, dict) else {}


def claim_folder(folder: Path, overwrite: bool, source: Path | None = None) -> None:
    """Makes a run's folder. Fails if it holds a model that is not to be overwritten, or a user's own files."""
    models = [path for name in (BEST, LAST, _WEIGHTS, RESUME) if (path := folder / name).exists()]
    if models and not overwrite:
        go_on = "--resume true or " if (folder / RESUME).exists() else ""
        raise LithosegError(
            f"{models[0]}: a model is already there; choose another folder, or add {go_on}--overwrite true."
        )
    others = [] if models else [folder / RECORD, folder / CURVE]
    if source and "training" not in read_metadata(folder):
        others += [folder / "configs" / config.name for config in _configs(source)]
    for path in filter(Path.exists, others):
        raise LithosegError(f"{path}: no training run wrote it, so it stays; choose another folder.")
    make_folder(folder)


def complete_bundle(folder: Path, source: Path, job: str) -> None:
    """Makes a bundle around ``model.pt`` in `folder`, with the configs and licence of the bundle `source`."""
    weights, model = (folder / BEST).read_bytes(), load_model(folder / BEST, job)
    metadata = read_metadata(source)
    name = metadata.get("name", "lithoseg").removesuffix(", trained") + ", trained"
    metadata |= {
        "name": name,
        "version": __version__,
        "changelog": {__version__: "Trained from the bundle's training config."},
        "data_source": "That of the training run",
        "weights": {
            "sha256": hashlib.sha256(weights).hexdigest(),
            "preset": model.preset,
            "network": model.network.arguments,
        },
        "training": model.training,
    }
    # The metadata goes first, since it marks the configs as a run's.
    write_json(folder / _METADATA, metadata)
    files = {Path("configs", path.name): path.read_bytes() for path in _configs(source) if path.name != _METADATA.name}
    if (source / "LICENSE").is_file() and not (folder / "LICENSE").exists():
        files[Path("LICENSE")] = (source / "LICENSE").read_bytes()
    if not (card := folder / "docs" / "README.md").exists() or card.read_bytes().startswith(_CARD_START.encode()):
        files[card.relative_to(folder)] = _card(name, model, job).encode()
    for path, content in (files | {_WEIGHTS: weights}).items():
        with atomic_write(folder / path) as file:
            file.write(content)


def _configs(bundle: Path) -> list[Path]:
    return sorted(path for path in (bundle / "configs").glob("*") if path.suffix in (".json", ".conf"))


def _card(name: str, model: Model, job: str) -> str:
    facts = "".join(f"| `{key}` | {value} |\n" for key, value in model.training.items())
    return f"""{_CARD_START}# {name}

The preset `{model.preset}` of `{type(model.network).__name__}`. It needs the `lithoseg` package.

```sh
lithoseg {job} INPUT --out results --bundle .
python -m monai.bundle run inference --config_file configs/inference.json --dataset_dir INPUTS --output_dir results
```

| Training | |
|---|---|
{facts}
The score is on labels that were held out of training, but that chose these weights among the epochs. It says little
about other rock or other instruments.
"""
