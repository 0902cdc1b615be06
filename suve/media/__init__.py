"""What an input path holds, as clips: videos, folders of frames and single photos."""

from suve.media.clips import Clip, FrameFolder, Photo, VideoFile
from suve.media.find import Images, describe, find_clips
from suve.media.results import plan_outputs, report_failures, write_clips

__all__ = [
    "Clip",
    "FrameFolder",
    "Images",
    "Photo",
    "VideoFile",
    "describe",
    "find_clips",
    "plan_outputs",
    "report_failures",
    "write_clips",
]
