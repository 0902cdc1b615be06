"""Video files and streams, as upright RGB uint8 frames."""

from suve.streams import Transform
from suve.video.file import VIDEO_SUFFIXES, Video
from suve.video.stream import Stream
from suve.video.write import rewrite_video, write_video

__all__ = ["VIDEO_SUFFIXES", "Stream", "Transform", "Video", "rewrite_video", "write_video"]
