"""``python -m custom_nets.analysis.voids`` compiles the analysis now, so that the first scan does not wait for it."""

import numpy as np

from custom_nets.analysis.voids.structure import measure_structure

measure_structure(np.pad(np.ones((24, 24, 4), bool), ((0, 0), (0, 0), (4, 4))))
