"""Both jobs, on data that need no download."""

from __future__ import annotations

from custom_nets.commands.segmenting import core, log
from custom_nets.options.values import as_path
from custom_nets.utils.conventions import LithosegError

_CORE_SEED, _LOG_SEED = 22, 20


def demo(*, out: str = "demo") -> None:
    """Simulates a core and a well, segments and measures both, and says where the reports are.

    Args:
        out: the folder for the simulated data and the results.
    """
    folder = as_path("out", out)
    from custom_nets.io.atomic import make_folder, write_json
    from custom_nets.io.labels import read_mask_pair
    from custom_nets.io.replacing import begins_with, check_replaceable
    from custom_nets.metrics import score_masks
    from custom_nets.simulation import simulate_core, simulate_log
    from custom_nets.simulation.dataset import write_core, write_log

    plug, well, scores = f"core_{_CORE_SEED}_000", f"log_{_LOG_SEED}_000", folder / "scores.json"
    make_folder(folder)
    check_replaceable(scores, (), begins_with(b'{\n  "dice": '))
    hole = simulate_log((_LOG_SEED, 0), 700, 360, "optical", fractured=True)
    try:
        write_core(folder / "data", plug, simulate_core((_CORE_SEED, 0), (128, 128, 128), "air", solid=False))
        write_log(folder / "well", well, hole)
    except LithosegError as error:
        raise LithosegError(str(error).replace(" or --seed", "")) from None

    core(str(folder / "data" / "images" / f"{plug}.nii.gz"), out=str(folder))
    pair = read_mask_pair(folder / f"{plug}_seg.nii.gz", folder / "data" / "labels" / f"{plug}.nii.gz")
    write_json(scores, score_masks(*pair))
    log(
        str(folder / "well" / "images" / f"{well}.png"),
        out=str(folder),
        diameter_mm=f"{hole.diameter_mm:.4g}",
        top_m="1500",
        step_m=f"{hole.step_m:.4g}",
        inclination_deg="0",
    )
    print(f"Core: open {folder / f'{plug}_report.html'}. Scores against the simulator's truth are in {scores.name}.")
    print(f"Well: open {folder / f'{well}_report.html'}. Its dips are in {well}_picks.csv.")
