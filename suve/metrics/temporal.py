"""What the temporal metrics keep of a frame, and how they compare two frames."""

import cv2
import numpy as np

from suve.images import Size, resize

SIFT_RATIO = 0.75
SIFT_LONGEST_SIDE = 640
_LUMA_THOUSANDTHS = np.array([[299, 587, 114]], np.float32)  # whole numbers: float32 stays exact


def brightnesses(frame: np.ndarray, reference: np.ndarray) -> list[np.ndarray]:
    return [cv2.transform(rgb.astype(np.float32), _LUMA_THOUSANDTHS) for rgb in (frame, reference)]


def squared_mabd_error(earlier: list[np.ndarray], later: list[np.ndarray]) -> float:
    change, wanted = (cv2.norm(a, b, cv2.NORM_L1) for a, b in zip(earlier, later, strict=True))
    return ((change - wanted) / (1000 * later[0].size)) ** 2


def colour_histograms(frame: np.ndarray) -> np.ndarray:
    counts = [cv2.calcHist([frame], [channel], None, [256], [0, 256]) for channel in range(3)]
    return np.array(counts, float).reshape(3, 256) / (frame.size // 3)


def jensen_shannon(earlier: np.ndarray, later: np.ndarray) -> float:
    """The mean divergence of the three channels."""
    both = np.stack([earlier, later])
    ratios = np.divide(both, both.mean(axis=0), out=np.ones_like(both), where=both > 0)
    return float((both * np.log(ratios)).sum()) / 6


def sift_descriptors(frame: np.ndarray) -> np.ndarray:
    """Large frames are shrunk first: at 4K, SIFT would take seconds and gigabytes a frame."""
    size = Size.of(frame)
    scale = min(SIFT_LONGEST_SIDE / max(size), 1)
    grey = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
    grey = resize(grey, Size(*(max(round(side * scale), 1) for side in size)))
    _, descriptors = cv2.SIFT.create().detectAndCompute(grey, None)
    return np.empty((0, 128), np.float32) if descriptors is None else descriptors


def count_matches(earlier: np.ndarray, later: np.ndarray) -> float:
    """The key points whose nearest descriptor is clearly nearer than the next (Lowe's test)."""
    if len(earlier) < 1 or len(later) < 2:
        return 0
    distances, _ = cv2.batchDistance(earlier, later, cv2.CV_32F, normType=cv2.NORM_L2, K=2)
    return int((distances[:, 0] < SIFT_RATIO * distances[:, 1]).sum())
