"""Compiles the loops of the analysis and of the metrics now, so that the first scan does not wait for them."""

import numpy as np

from custom_nets import measure_core
from custom_nets.analysis.log.bedding import find_bedding
from custom_nets.analysis.voids.structure import measure_structure
from custom_nets.metrics import score_masks
from custom_nets.transforms import scale_log

if __name__ == "__main__":
    fracture = np.pad(np.ones((24, 24, 4), bool), ((0, 0), (0, 0), (4, 4)))
    measure_structure(fracture)
    measure_core(fracture, sample=np.random.default_rng(0).normal(size=fracture.shape) - 9 * fracture)
    find_bedding(scale_log(np.random.default_rng(0).random((99, 16, 1), np.float32)), np.zeros((99, 16), bool))
    score_masks(fracture, fracture)
