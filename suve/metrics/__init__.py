"""The scores of the UVENet and GUPDM papers, on RGB uint8 images and videos.

An image is an (H,W,3) array. A video is a (T,H,W,3) array, or any iterable of images, which is
read once and never held whole.
"""

from suve.metrics.fidelity import mse, psnr, ssim
from suve.metrics.scoring import cdc, mabd_mse, score, sift_matches
from suve.metrics.underwater import uciqe, uiqm

__all__ = ["cdc", "mabd_mse", "mse", "psnr", "score", "sift_matches", "ssim", "uciqe", "uiqm"]
