"""What the bundles' configs name: MONAI's trainer, evaluator and handlers, and thin layers over the pipelines.

Trained bundles store these names and their arguments, so both must stay.
"""

from custom_nets.engines.best_checkpoint import KeepModels
from custom_nets.engines.cross_validation import run_folds
from custom_nets.engines.evaluator import CoreEvaluator
from custom_nets.engines.handlers import Progress, TensorBoard
from custom_nets.engines.inference_parts import (
    Batch,
    CheckMemoryd,
    PickDipsd,
    SaveLogd,
    SaveMaskd,
    describe_run,
    list_logs,
    list_scans,
    make_hole,
)
from custom_nets.engines.scoring import AsMaskd, ScoreReport
from custom_nets.engines.trainer import CoreTrainer
from custom_nets.engines.training_parts import (
    choose_classes,
    choose_start,
    join_processes,
    list_labelled,
    list_labelled_logs,
    split_cores,
    split_logs,
)
from custom_nets.engines.workflow import find_bundle_root, run_engine
from custom_nets.training.block_dataset import BlockDataset, make_loader
from custom_nets.training.recipes import make_loss, make_network, make_optimizer, make_recipe
from custom_nets.training.step import BlockInferer

__all__ = [
    "AsMaskd",
    "Batch",
    "BlockDataset",
    "BlockInferer",
    "CheckMemoryd",
    "CoreEvaluator",
    "CoreTrainer",
    "KeepModels",
    "PickDipsd",
    "Progress",
    "SaveLogd",
    "SaveMaskd",
    "ScoreReport",
    "TensorBoard",
    "choose_classes",
    "choose_start",
    "describe_run",
    "find_bundle_root",
    "join_processes",
    "list_labelled",
    "list_labelled_logs",
    "list_logs",
    "list_scans",
    "make_hole",
    "make_loader",
    "make_loss",
    "make_network",
    "make_optimizer",
    "make_recipe",
    "run_engine",
    "run_folds",
    "split_cores",
    "split_logs",
]
