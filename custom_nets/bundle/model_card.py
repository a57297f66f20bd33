"""The model card of a trained bundle. It names no scan, and gives only what the run measured."""

from __future__ import annotations

from typing import Any

_SCORES = {
    "val_mean_dice": "These weights",
    "dice_before": "The weights that training began with",
    "dice_of_threshold": "The best single threshold, chosen with those labels",
}
_FAILURES = {
    "core": """- Pores at the limit of the scan's resolution are lost, or merge with their neighbours.
- In a scan that shows neither air nor an open pore, a dark mineral looks like a void.""",
    "log": """- Fractures that merge into one wide trace give one pick, and a perfectly level one is taken for a splice.
- Open, filled and stained fractures are one class.""",
}


def trained_card(metadata: dict[str, Any], job: str) -> bytes:
    """The card for the result of `trained_metadata`."""
    notes = metadata["training"]
    start = {"trained": " It began with trained weights.", "random": " It began with random weights."}
    kept = f"These weights are those of epoch {notes.get('epoch')}, after {notes.get('steps')} steps."
    if notes.get("epoch") == 0:
        kept = "No epoch did better than the weights that it began with, so these are those."
    return f"""# {metadata["name"]}

## Intended use

{metadata.get("description", "")} {metadata.get("intended_use", "")}
These weights, a `{metadata["weights"]["architecture"]}` trained by the preset `{metadata["weights"]["preset"]}`,
are meant for {job}s like those that they learnt from.

```sh
lithoseg {job} INPUT --out results --bundle FOLDER_OR_ZIP
python -m monai.bundle run inference --config_file FOLDER/configs/inference.json --dataset_dir INPUTS --output_dir OUT
```

The second command executes the bundle's configs and code, as MONAI warns. It needs lithoseg or, in a packed bundle,
`pip install -r FOLDER/requirements.txt`.{" Add `--report true` for the measurements." * (job == "core")}
With `evaluate.json` it scores labels, and with `train.json` it trains on.

## Training data

{metadata["data_source"]}.{start.get(notes.get("start"), "")} {kept if "epoch" in notes else ""}

## Accuracy

{_accuracy(notes)}

## Known failures

Those of these very weights have not been looked for. In general:

- Weights that are adapted to one rock or instrument get worse on others, and repeat the mistakes of their labels.
{_FAILURES[job]}
""".encode()


def _accuracy(notes: dict[str, Any]) -> str:
    rows = "".join(f"| {title} | {notes[key]:.3f} |\n" for key, title in _SCORES.items() if notes.get(key) is not None)
    if not rows:
        return "It has not been measured, on simulated or on real data."
    simulated = notes.get("data") == "simulated"
    other = "on real data" if simulated else "on the simulated and real benchmarks of the shipped weights"
    return f"""| On held-out {"simulations" if simulated else "labels of the training run"} | Mean Dice |
|---|---|
{rows}
Those labels did not train the weights, but chose them among the epochs, so the score is a little high. Nothing has been
measured {other}."""
