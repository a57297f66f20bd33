"""A core's mask with its measurements. Their modules load on first use, so a mask alone does not wait for Numba."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from custom_nets.analysis.core.segmented import Core
from custom_nets.analysis.voids import budget
from custom_nets.utils.conventions import OUTSIDE, VOID, LithosegError

if TYPE_CHECKING:
    from custom_nets.analysis.core.summary import Table
    from custom_nets.analysis.voids.structure import Structure


@dataclass(frozen=True, eq=False, repr=False)
class CoreResult:
    """A core's mask and its measurements. These are made at the first use of `summary`, `voids` or `profile`.

    Attributes:
        model: what is known of the model, if one made the mask.
        probability: (x, y, z), the network's probability of void, if it was asked for.
        classes: (x, y, z) in the values of the training labels, if the model has more classes than rock and void.
    """

    core: Core
    connectivity: int
    model: Mapping[str, str] | None = None
    probability: NDArray[np.float32] | None = None
    classes: NDArray[Any] | None = None

    @cached_property
    def mask(self) -> NDArray[np.bool_]:
        """(x, y, z), true in the voids."""
        return self.core.placed(self.core.phases == VOID)

    @property
    def sample(self) -> NDArray[np.bool_]:
        """(x, y, z), true in rock and voids, and false in the air around them and where nothing was measured."""
        return self.core.placed(self.core.phases != OUTSIDE)

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The content of ``NAME_summary.json``."""
        from custom_nets.analysis.core.summary import summarise_core

        return summarise_core(self.core, self.structure, self.model)

    @cached_property
    def voids(self) -> Table:
        """The columns of ``NAME_voids.csv``: a row for each void, largest first."""
        from custom_nets.analysis.core.summary import void_table

        return void_table(self.core, self.structure)

    @cached_property
    def profile(self) -> Table:
        """The columns of ``NAME_profile.csv``: a row for each slice across each axis."""
        from custom_nets.analysis.core.summary import profile_table

        return profile_table(self.core, self.structure)

    @cached_property
    def structure(self) -> Structure:
        from custom_nets.analysis.voids.structure import measure_structure

        source, phases = self.core.source, self.core.phases
        voids = sum(int(np.count_nonzero(layer == VOID)) for layer in phases.T)
        budget.check_memory(Path(source), phases.shape, "crop it", voids)
        fill = self.core.partial_volume.fill if self.core.partial_volume else None
        try:
            return measure_structure(phases, self.core.spacing_mm, self.connectivity, fill)
        except LithosegError as error:
            raise LithosegError(f"{source}: {error}") from None

    def __repr__(self) -> str:
        porosity = np.count_nonzero(self.mask) / (np.count_nonzero(self.sample) or 1)
        return f"<CoreResult of {self.core.source}: {self.mask.shape} voxels, mask porosity {100 * porosity:.2f} %>"
