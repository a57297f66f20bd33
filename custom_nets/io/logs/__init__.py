"""Borehole image logs, their surveys and their Labelme annotations. Depths leave here in metres, shallowest first."""

from custom_nets.io.logs.formats import log_name, read_log
from custom_nets.io.logs.image_log import ImageLog
from custom_nets.io.logs.labelme import class_name, labelme_classes, read_labelme
from custom_nets.io.logs.pictures import write_picture
from custom_nets.io.logs.survey import Survey, read_survey

__all__ = [
    "ImageLog",
    "Survey",
    "class_name",
    "labelme_classes",
    "log_name",
    "read_labelme",
    "read_log",
    "read_survey",
    "write_picture",
]
