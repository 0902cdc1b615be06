"""What an input path holds, as clips: videos, folders of frames and single photos."""

from suve.media.clips import Clip, FrameFolder, Photo, VideoFile, plan_outputs
from suve.media.find import Images, find_clips

__all__ = ["Clip", "FrameFolder", "Images", "Photo", "VideoFile", "find_clips", "plan_outputs"]
