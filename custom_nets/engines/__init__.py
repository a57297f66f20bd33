"""The engines, data lists and handlers that the bundles' configs wire together."""

from custom_nets.bundle.provenance import describe_run
from custom_nets.engines.batch import Batch
from custom_nets.engines.best_checkpoint import KeepModels
from custom_nets.engines.core_results import CheckMemoryd, SaveMaskd
from custom_nets.engines.cross_validation import run_folds
from custom_nets.engines.evaluator import CoreEvaluator
from custom_nets.engines.handlers import Progress, TensorBoard
from custom_nets.engines.log_results import PickDipsd, SaveLogd
from custom_nets.engines.scoring import AsMaskd, ScoreReport
from custom_nets.engines.trainer import BlockInferer, CoreTrainer
from custom_nets.engines.workflow import find_bundle_root, run_engine
from custom_nets.log_options import make_hole
from custom_nets.pipelines.suggest import SuggestSlicesd
from custom_nets.training.block_dataset import BlockDataset, make_loader
from custom_nets.training.core_data import list_labelled, list_scans, split_cores
from custom_nets.training.initial_weights import choose_start
from custom_nets.training.log_data import list_labelled_logs, list_logs, split_logs
from custom_nets.training.processes import join_processes
from custom_nets.training.recipes import make_loss, make_network, make_optimizer, make_recipe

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
    "SuggestSlicesd",
    "TensorBoard",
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
