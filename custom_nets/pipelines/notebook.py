"""The jobs as Python functions: an array or a path in, a mask and its measurements out. They write nothing."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from inspect import Parameter, cleandoc, signature
from typing import Any, TypeVar

from custom_nets.analysis.core.result import CoreResult
from custom_nets.analysis.log.result import LogResult
from custom_nets.io.sources import PathOrArray
from custom_nets.options.cores import CoreOptions, MeasureOptions
from custom_nets.options.declaring import Options, unknown_option
from custom_nets.options.logs import LogOptions
from custom_nets.pipelines.measure import measure_mask
from custom_nets.utils.conventions import LithosegError
from custom_nets.utils.memory_limits import memory_errors

_Result = TypeVar("_Result")


def _with_keywords(kind: type[Options]) -> Callable[[Callable[..., _Result]], Callable[..., _Result]]:
    """Replaces a function's ``options`` by a keyword for each, in its signature, its help and its errors."""
    declared = {name: option for name, option in kind.declared().items() if not option.selects_files}
    names = {option.keyword or name: name for name, option in declared.items()}

    def as_keyword(flag: re.Match[str]) -> str:
        return (flag[1] in declared and declared[flag[1]].keyword) or flag[1]

    def decorate(function: Callable[..., _Result]) -> Callable[..., _Result]:
        own = {name: parameter for name, parameter in signature(function).parameters.items() if name != "options"}

        @wraps(function)
        def call(*arguments: Any, **keywords: Any) -> _Result:
            try:
                for keyword in keywords.keys() - names.keys() - own.keys():
                    raise unknown_option(keyword, names)
                options = kind.read(**{names[key]: keywords.pop(key) for key in keywords.keys() & names.keys()})
                with memory_errors(function.__name__):
                    return function(*arguments, options=options, **keywords)
            except LithosegError as error:
                error.args = (re.sub(r"(?<!\S)--([a-z]\w*)", as_keyword, str(error)),)
                raise

        added = [Parameter(key, Parameter.KEYWORD_ONLY, default=declared[name].default) for key, name in names.items()]
        call.__signature__ = signature(function).replace(parameters=[*own.values(), *added])  # type: ignore[attr-defined]
        helps = (f"\n    {key}: {declared[name].help}." for key, name in names.items())
        call.__doc__ = cleandoc(function.__doc__ or "") + "".join(helps)
        return call

    return decorate


@_with_keywords(CoreOptions)
def segment_core(scan: PathOrArray, *, options: CoreOptions) -> CoreResult:
    """Finds the voids in a CT scan, as ``lithoseg core`` does.

    Example:
        >>> core = segment_core("scan.nii.gz", voxel_size_mm=0.05)
        >>> core.mask.shape, core.summary["porosity"], core.voids["diameter_mm"]

    Args:
        scan: a file or a folder of slices, or grey levels with axes (x, y, z). A stack of pages, such as
            ``tifffile.imread`` gives, is (z, y, x): pass ``stack.T``. One slice (x, y) gets a z of length 1.
    """
    from custom_nets.pipelines.core import core_pipeline  # It loads PyTorch, which measuring does without.

    return core_pipeline(replace(options, report=False))[0].run(scan)


@_with_keywords(MeasureOptions)
def measure_core(mask: PathOrArray, *, sample: PathOrArray | None = None, options: MeasureOptions) -> CoreResult:
    """Measures the voids in any mask, as ``lithoseg measure`` does.

    Args:
        mask: a file or an array (x, y, z) with two values, of which the higher is void.
        sample: a mask of the sample, or the scan to find its outline in. Without it, the whole box is sample.
    """
    return measure_mask(mask, sample, options)


@_with_keywords(LogOptions)
def segment_log(image: PathOrArray, *, options: LogOptions) -> LogResult:
    """Finds the fractures in a borehole image and picks their dips, as ``lithoseg log`` does.

    Example:
        >>> well = segment_log("well.png", diameter_mm=216, top_m=1500, step_m=0.005, inclination_deg=0)
        >>> well.picks["depth_m"], well.picks["dip_deg"]

    Args:
        image: a file, or an array (rows, columns) or (rows, columns, 1, 3 or 4), with the shallowest row first and
            columns once around the hole. NaN, the usual nulls such as −999.25, and an alpha of 0 are not measured.
            With `join`, a folder of pictures or a list of them.
    """
    from custom_nets.pipelines.log import log_pipeline

    return log_pipeline(options)[0].run(image)
