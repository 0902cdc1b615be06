"""Video files as streams of upright RGB uint8 frames."""

from suve.streams import Transform
from suve.video.read import VIDEO_SUFFIXES, Video
from suve.video.write import rewrite_video, write_video

__all__ = ["VIDEO_SUFFIXES", "Transform", "Video", "rewrite_video", "write_video"]
