"""Scores of a void mask against its label. docs/metrics.md defines every key.

The MONAI classes load on first use, so that `score_masks` imports neither torch nor MONAI.
"""

from typing import TYPE_CHECKING, Any

from custom_nets.metrics.scoring import GROUPS, metric_groups, score_masks

if TYPE_CHECKING:
    from custom_nets.metrics.monai_adapters import VoidMetric, VoidMetricHandler

__all__ = ["GROUPS", "VoidMetric", "VoidMetricHandler", "metric_groups", "score_masks"]


def __getattr__(name: str) -> Any:
    if name in ("VoidMetric", "VoidMetricHandler"):
        from custom_nets.metrics import monai_adapters

        return getattr(monai_adapters, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
