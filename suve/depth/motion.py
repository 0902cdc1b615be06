"""The camera's motion, from colour and depth.

Each frame's measured points are moved rigidly into the frame before: first to where the optical
flow puts them, then to where grey levels and depth agree best. Points that fit badly, as on a thing
that moves, count for little.
"""

import cv2
import numpy as np
from numba import njit

from suve.depth.steady import link_stages
from suve.kernels import kernel
from suve.stages import Frame, Stage, each

GUESSES, POINTS = 128, 256
# A point bears a guess out within these small pixels, with and without texture, and this share of
# its depth. Texture is a range of this many grey levels.
FLOW_MISS, DEPTH_MISS, TEXTURED = (0.3, 1.0), 0.01, 12
BLANK = 3  # a frame whose grey levels spread less has no flow to go by
# For each round, the misses that count as large: in grey levels, and as a share of the depth.
FINE = [(3.0, 0.01)] * 4
COARSE = [(np.inf, share) for share in (0.2, 0.2, 0.1, 0.05, 0.03, 0.02)]
# A motion is believed if it explains this share of the depth, to within 2 %.
LEAST_EXPLAINED = 0.6
# What the evidence leaves open, such as sliding along a blank wall, stays at rest.
STIFFNESS = 1000 * np.eye(6)
# The world is levelled if this share of the surfaces is then within 10 degrees of level or upright.
LEAST_SQUARE_SHARE = 0.5


def motion_stages() -> list[Stage]:
    """The stages that set `pose` for one clip, given `focal`. It stands still over a cut or gap."""
    pose: np.ndarray | None = None

    def follow(frame: Frame) -> Frame:
        nonlocal pose
        frame.pose = pose = _level(frame) if pose is None else pose @ frame.pose
        return frame

    return [*link_stages(), each(_step), each(follow, in_order=True)]


def _camera(frame: Frame) -> tuple[np.ndarray, np.ndarray]:
    """The small frame's focal lengths and centre, each as x and y."""
    small = np.array(frame.small.grey.shape[::-1])
    return frame.focal * small / frame.depth.shape[::-1], (small - 1) / 2


def _step(frame: Frame) -> Frame:
    """Set `pose` within the camera of the frame before."""
    frame.pose = np.eye(4)
    if not frame.small_before:
        return frame
    now, before = frame.small, frame.small_before
    grey, old_grey = (
        cv2.GaussianBlur(small.grey.astype(np.float32), (3, 3), 0) for small in (now, before)
    )
    views = grey, now.depth, old_grey, before.depth, tuple(np.concatenate(_camera(frame)))
    attempts = [(_consensus(frame, grey), FINE)] if frame.link and grey.std() > BLANK else []
    # Where the flow fails, as on blank surfaces, their shape may still show the motion.
    for move, rounds in (*attempts, (np.zeros(6), COARSE + (FINE if frame.link else []))):
        pose, exposure = _matrix(move), 0.0
        for scales in rounds:
            sums, exposure, explained = _equations(*views, pose, exposure, *scales)
            pose = _matrix(-np.linalg.solve(sums[:, :6] + STIFFNESS, sums[:, 6])) @ pose
        if explained >= LEAST_EXPLAINED:
            frame.pose = pose
            break
    return frame


def _matrix(move: np.ndarray) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = cv2.Rodrigues(move[3:])[0], move[:3]
    return matrix


def _consensus(frame: Frame, grey: np.ndarray) -> np.ndarray:
    """Of the moves that a few points' flow and depth suggest, the one that the most bear out."""
    random, (focal, centre) = np.random.default_rng(0), _camera(frame)
    rows, columns = np.nonzero(frame.small.depth)
    some = random.integers(len(rows), size=POINTS)
    rows, columns = rows[some], columns[some]
    z, flow = frame.small.depth[rows, columns], frame.link.flow[rows, columns]
    place = np.stack([columns, rows], 1)
    was = np.rint(place + flow).clip(0, 2 * centre).astype(int)
    old = frame.small_before.depth[was[:, 1], was[:, 0]]
    (x, y), zero = ((place - centre) / focal).T, np.zeros(POINTS)
    # A shift and a small turn, times the first six, give the last.
    equations = np.array(
        [
            [1 / z, zero, -x / z, -x * y, 1 + x * x, -y, flow[:, 0] / focal[0]],
            [zero, 1 / z, -y / z, -1 - y * y, x * y, x, flow[:, 1] / focal[1]],
            [zero, zero, 1 / z, y, -x, zero, old / z - 1],
        ]
    ).transpose(2, 0, 1)
    textured = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)) > TEXTURED
    equations[:, :2] *= (
        focal[:, None] / np.where(textured[rows, columns], *FLOW_MISS)[:, None, None]
    )
    equations[:, 2] *= (old > 0)[:, None] / DEPTH_MISS
    few = equations[random.integers(POINTS, size=(GUESSES, 3))].reshape(GUESSES, -1, 7)
    sums = few.mT @ few
    moves = np.linalg.solve(sums[:, :6, :6] + STIFFNESS / 100, sums[:, :6, 6:])[..., 0]
    flat = equations.reshape(-1, 7)
    misses = np.square(flat[:, :6] @ moves.T - flat[:, 6:]).reshape(POINTS, 3, GUESSES).sum(1)
    return moves[np.minimum(misses, 1).sum(0).argmin()]


@njit(forceinline=True)
def _sample(image: np.ndarray, u: float, v: float) -> tuple[float, float, float, float]:
    """The value between four pixels, its slopes across and down, and the least of the four."""
    left, top = int(u), int(v)
    a, b, c, d = (
        image[top, left],
        image[top, left + 1],
        image[top + 1, left],
        image[top + 1, left + 1],
    )
    upper, lower = a + (u - left) * (b - a), c + (u - left) * (d - c)
    across = b - a + (v - top) * (d - c - b + a)
    return upper + (v - top) * (lower - upper), across, lower - upper, min(a, b, c, d)


@njit(forceinline=True)
def _add(sums: np.ndarray, point: tuple, slopes: tuple, miss: float, scale: float) -> None:
    """Count a miss, given its slopes by x/z, by y/z and by z."""
    x, y, z = point
    a, b = slopes[0] / z, slopes[1] / z
    c = slopes[2] - (a * x + b * y) / z
    terms = (a, b, c, y * c - z * b, z * a - x * c, x * b - y * a, miss, 0.0)
    weight = (scale / (scale * scale + miss * miss)) ** 2
    for row in range(6):
        for column in range(8):
            sums[row, column] += weight * terms[row] * terms[column]


@kernel(fastmath={"contract", "arcp"}, error_model="numpy")
def _equations(
    grey: np.ndarray,
    depth: np.ndarray,
    old_grey: np.ndarray,
    old_depth: np.ndarray,
    camera: tuple,
    pose: np.ndarray,
    exposure: float,
    by_grey: float,
    by_depth: float,
) -> tuple[np.ndarray, float, float]:
    """Gauss-Newton's sums for a shift and a turn of `pose`, the exposure, the share explained."""
    (height, width), (fx, fy, cx, cy) = depth.shape, camera
    sums, brighter, count = np.zeros((6, 8)), 0.0, 1e-9
    explained = compared = 0
    for row in range(1, height - 1, 2):
        for column in range(1, width - 1, 2):
            own = depth[row, column]
            if own <= 0:
                continue
            a, b = (column - cx) / fx * own, (row - cy) / fy * own
            x = pose[0, 0] * a + pose[0, 1] * b + pose[0, 2] * own + pose[0, 3]
            y = pose[1, 0] * a + pose[1, 1] * b + pose[1, 2] * own + pose[1, 3]
            z = pose[2, 0] * a + pose[2, 1] * b + pose[2, 2] * own + pose[2, 3]
            u, v, point = fx * x / z + cx, fy * y / z + cy, (x, y, z)
            if not (z > 0 and 0 <= u < width - 1 and 0 <= v < height - 1):
                continue
            value, across, down, _ = _sample(old_grey, u, v)
            miss = value - grey[row, column] - exposure
            weight = 1 / (100 + miss * miss)
            brighter, count = brighter + weight * miss, count + weight
            if by_grey < np.inf:
                _add(sums, point, (fx * across, fy * down, 0.0), miss, by_grey)
            value, across, down, least = _sample(old_depth, u, v)
            if least > 0 and abs(across) + abs(down) < 0.1 * value:
                _add(sums, point, (fx * across, fy * down, -1.0), value - z, by_depth * z)
                explained, compared = explained + (abs(value - z) < 0.02 * z), compared + 1
    return sums, exposure + brighter / count, explained / max(compared, 20)


def _level(frame: Frame) -> np.ndarray:
    """The turn that makes the most surfaces level or upright, if they show it clearly."""
    (focal, centre), depth, pose = _camera(frame), frame.small.depth, np.eye(4)
    rays = (np.dstack([*np.indices(depth.shape)[::-1]]) - centre) / focal
    points = np.dstack([rays * depth[..., None], depth])
    across, along = (cv2.Sobel(points, -1, *order, ksize=7) for order in ((1, 0), (0, 1)))
    whole = cv2.erode(depth, np.ones((7, 7), np.uint8), borderValue=(0,)) > 0
    normals = np.cross(across[whole], along[whole])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30
    down = np.array([0, 0.96, 0.28])  # cameras look down more often than up
    for degrees in (40, 30, 20, 15, 10, 10):
        cosine, angle = abs(normals @ down), np.radians(degrees)
        level, upright = normals[cosine > np.cos(angle)], normals[cosine < np.sin(angle)]
        own_down = np.diag([0, 1 + 0.01 * len(normals), 0])  # decides what one wall leaves open
        down = np.linalg.eigh(upright.T @ upright - level.T @ level - own_down)[1][:, 0]
    if len(level) + len(upright) > LEAST_SQUARE_SHARE * len(normals) and abs(down[1]) > 0.5:
        down *= np.sign(down[1])
        right = np.cross(down, [0, 0, 1]) / np.hypot(*down[:2])
        pose[:3, :3] = right, down, np.cross(right, down)
    return pose
