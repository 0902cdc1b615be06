"""Small, seeded inputs in each layout that users have."""

import zlib

import cv2
import h5py
import numpy as np

SMALL = (48, 64)


def smooth_picture(random, size):
    coarse = random.uniform(20, 235, (6, 8, 3)).astype(np.uint8)
    return cv2.resize(coarse, size[::-1], interpolation=cv2.INTER_CUBIC)


def rgbd_frame(name, number, size=SMALL):
    """RGB, and uint16 millimetres with a hole. No two frames are alike."""
    random = np.random.default_rng([zlib.crc32(name.encode()), number])
    depth = np.linspace(1000, 4000, size[1]) + np.zeros((size[0], 1)) + 10 * (number % 100)
    depth[size[0] // 4 : size[0] // 2, size[1] // 4 : size[1] // 2] = 0
    return smooth_picture(random, size), depth.astype(np.uint16)


def save(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = image[..., ::-1] if image.ndim == 3 and image.shape[2] == 3 else image
    path.write_bytes(cv2.imencode(path.suffix.lower(), pixels)[1].tobytes())
    return path


def write_bts(root, name, frames=3, size=SMALL):
    for number in range(frames):
        rgb, depth = rgbd_frame(name, number, size)
        save(root / name / f"rgb_{number:05}.jpg", rgb)
        save(root / name / f"sync_depth_{number:05}.png", depth)
    return root / name


def write_rgbd_scene(folder, frames, suffix=".png"):
    """`frames` are (rgb, millimetres)."""
    for number, (rgb, depth) in enumerate(frames):
        save(folder / "rgb" / f"{number}{suffix}", rgb)
        save(folder / "depth" / f"{number}.png", depth)
    return folder


def write_lists(folder, train, test):
    folder.mkdir()
    for side, scenes in (("train", train), ("test", test)):
        lines = "".join(f"{scene}_1 6\n" for scene in scenes)
        (folder / f"meta_info_SUVE_{side}.txt").write_text(lines)
    return folder


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and path.name != ".lock"]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def write_hdf5_release(root, name, numbers=(1, 6, 11)):
    (root / name).mkdir(parents=True, exist_ok=True)
    for number in numbers:
        rgb, depth = rgbd_frame(name, number)
        with h5py.File(root / name / f"{number:05}.h5", "w") as file:
            file["rgb"] = rgb.transpose(2, 0, 1)
            file["depth"] = depth / np.float32(1000)


def write_raw(root, name, depth_times, colour_times):
    """Colour frame n is grey level 10 n; depth frame n is a wall with the code 800 + n."""
    (root / name).mkdir(parents=True)
    for index, time in enumerate(colour_times):
        pixels = np.full((480, 640, 3), 10 * index, np.uint8)
        path = root / name / f"r-{1316653580 + time:.6f}-{999 - index}.ppm"
        path.write_bytes(b"P6 640 480 255\n" + pixels.tobytes())
    for index, time in enumerate(depth_times):
        codes = np.full((480, 640), 800 + index, "<u2")
        codes[:, -8:] = 2047
        path = root / name / f"d-{1316653580 + time:.6f}-{999 - index}.pgm"
        path.write_bytes(b"P5 640 480 65535\n" + codes.tobytes())
    return root / name


def underwater_photo(seed, size=(64, 80)):
    random = np.random.default_rng(seed)
    tint = random.uniform((0.1, 0.5, 0.4), (0.5, 0.9, 0.9))
    clean = smooth_picture(random, size)
    return ((0.5 * clean + 100) * tint).astype(np.uint8), clean


def write_photos(folder, count):
    for seed in range(count):
        save(folder / f"photo {seed}.png", underwater_photo(seed)[0])
    return folder


def write_pairs(folder, count, names=("raw", "reference"), first=0):
    for seed in range(first, first + count):
        for name, image in zip(names, underwater_photo(seed), strict=True):
            save(folder / name / f"{seed}.png", image)
    return folder


def arrays_of(dataset):
    """Every array of every video, read with plain h5py."""
    arrays = {}
    for path in sorted((dataset / "videos").glob("*.h5")):
        with h5py.File(path) as file:
            names = [name for name in ("clean", "depth", "measured", "frame") if name in file]
            for name in names + [f"underwater/{k}" for k in file.get("underwater", ())]:
                arrays[f"{path.stem}/{name}"] = file[name][()]
    return arrays


def assert_same_pixels(first, second):
    first, second = arrays_of(first), arrays_of(second)
    assert first and first.keys() == second.keys()
    for name in first:
        np.testing.assert_array_equal(first[name], second[name], err_msg=name)


def attributes_of(dataset, node="/"):
    """The attributes of one node of each video, by the video's name."""
    attributes = {}
    for path in sorted((dataset / "videos").glob("*.h5")):
        with h5py.File(path) as file:
            attributes[path.stem] = dict(file[node].attrs)
    return attributes
