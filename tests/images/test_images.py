import struct
import zlib

import cv2
import h5py
import numpy as np
import pytest
import tifffile
from footage import decoded, distance, panning
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from suve import SuveError
from suve.images import find_images, read_image, write_image
from suve.media import find_clips
from suve.training.photo_pairs import find_photo_pairs

FRAMES = panning(3)
PHOTO = FRAMES[0]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.fixture
def enhance(suve, tmp_path):
    def run(source, **options):
        return suve("enhance", source, "--method", "udcp", "--out", tmp_path / "out", **options)

    return run


def widened(rgb, bits):
    return np.round(rgb / 255 * (2**bits - 1)).astype(np.uint16)


def animate(path, frames, **options):
    first, *rest = map(Image.fromarray, frames)
    first.save(path, save_all=True, append_images=rest, **options)


def rgbd_scene(root, colours, depth, suffix=".png"):
    for side in ("rgb", "depth"):
        (root / "s" / side).mkdir(parents=True)
    for number, colour in enumerate(colours):
        write_image(root / f"s/rgb/{number}.png", colour)
        save = tifffile.imwrite if suffix == ".tif" else cv2.imwrite
        save(root / f"s/depth/{number}{suffix}", depth)
    return root


def test_a_folder_is_read_in_full_and_the_rest_is_named(enhance, folder, tmp_path, caplog):
    stills = ["a.jfif", "b.avif", "c.gif", "d.jp2"]
    for name in stills:
        Image.fromarray(PHOTO).save(folder / name)
        assert distance(read_image(folder / name), PHOTO) < 4
    animate(folder / "film.GIF", FRAMES, duration=[100, 30, 200])
    for name in ("phone.HEIC", "camera.nef", "notes.txt", "camera.xmp"):
        (folder / name).write_bytes(b"content")
    enhance(folder)
    written = sorted(path.name for path in (tmp_path / "out").iterdir())
    assert written == ["a.png", "b.png", "c.png", "d.png", "film.mp4"]
    assert [frame.time for frame in decoded(tmp_path / "out/film.mp4")] == [0, 0.1, 0.13]
    assert "phone.HEIC" in caplog.text and "camera.nef" in caplog.text
    assert "notes" not in caplog.text and "xmp" not in caplog.text


def test_photo_folders_name_what_they_leave_out(folder, caplog):
    for name in ("a.jfif", "b.avif", "c.dng", "d.json"):
        (folder / name).touch()
    assert [path.name for path in find_images(folder)] == ["a.jfif", "b.avif"]
    assert "1 camera RAW file" in caplog.text and "c.dng" in caplog.text


@pytest.mark.parametrize("share", [0.2, 0.5, 0.9])
def test_a_truncated_gif_is_refused(enhance, folder, share):
    animate(folder / "a.gif", FRAMES)
    content = (folder / "a.gif").read_bytes()
    (folder / "a.gif").write_bytes(content[: int(share * len(content))])
    assert "a.gif is truncated" in enhance(folder, fails=True).output


@pytest.mark.parametrize(
    ("name", "kind"), [("a.heic", "HEIC"), ("a.jpg", "HEIC"), ("a.DNG", "RAW")]
)
def test_heic_and_raw_are_refused_as_such(enhance, folder, name, kind):
    if kind == "RAW":
        tifffile.imwrite(folder / name, PHOTO)  # as a DNG starts with its thumbnail
    else:
        (folder / name).write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    assert f"{kind} file, which suve cannot read" in enhance(folder / name, fails=True).output


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.webp", "a.avif"])
def test_further_pages_are_named_once(enhance, folder, caplog, name):
    animate(folder / name, FRAMES)
    enhance(folder)
    assert distance(read_image(folder / name), PHOTO) < 4
    assert caplog.text.count(f"{name} holds several pictures") == 1


def test_previews_are_not_pages(enhance, folder, caplog):
    animate(folder / "a.jpg", FRAMES, format="MPO")
    tifffile.imwrite(folder / "b.tif", PHOTO)
    tifffile.imwrite(folder / "b.tif", PHOTO[::2, ::2], append=True, subfiletype=1)
    enhance(folder)
    assert "WARNING" not in caplog.text


def test_pages_that_lead_in_a_circle_end(folder):
    tifffile.imwrite(folder / "a.tif", PHOTO)
    content = bytearray((folder / "a.tif").read_bytes())
    struct.pack_into("<I", content, 10 + 12 * content[8], 8)
    (folder / "a.tif").write_bytes(content)
    assert distance(read_image(folder / "a.tif"), PHOTO) == 0


@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize("kind", ["float16", "float32", "float64", "uint16", "int16", "uint32"])
def test_deep_tiffs_are_enhanced_as_their_8_bits_are(enhance, folder, tmp_path, kind, planar):
    values = (PHOTO / 255 * (1 if "float" in kind else np.iinfo(kind).max)).astype(kind)
    layout = values.transpose(2, 0, 1) if planar else values
    tifffile.imwrite(folder / "a.tif", layout, photometric="rgb", compression="zlib")
    write_image(folder / "b.png", PHOTO)
    enhance(folder)
    assert distance(*(read_image(tmp_path / "out" / name) for name in ("a.png", "b.png"))) == 0


@pytest.mark.parametrize("kind", ["float16", "float32", "float64"])
def test_float_depth_builds(suve, folder, tmp_path, kind):
    rgbd_scene(folder, FRAMES, np.full(PHOTO.shape[:2], 2.5, kind), ".tif")
    options = ("--depth-scale", 1, "--size", "48x64", "--variants", 1, "--out", tmp_path / "out")
    suve("build", "--rgbd", folder, *options)
    (video,) = (tmp_path / "out").rglob("*.h5")
    with h5py.File(video) as file:
        assert np.unique(file["depth"]).tolist() == [2500]


@pytest.mark.parametrize("turn", range(1, 9))
def test_every_format_comes_upright(folder, turn):
    exif = Image.Exif()
    exif[274] = turn
    for name in ("a.png", "a.avif"):
        Image.fromarray(PHOTO).save(folder / name, exif=exif)
    half = (PHOTO / 255).astype(np.float16)
    tifffile.imwrite(folder / "a.tif", half, photometric="rgb", extratags=[(274, "H", 1, turn)])
    for name in ("a.avif", "a.tif"):
        assert distance(read_image(folder / name), read_image(folder / "a.png")) < 3


def test_unusual_but_healthy_files_are_not_called_damaged(folder):
    notes = PngInfo()
    notes.add_text("history", "edit " * 10**6, zip=True)
    Image.fromarray(PHOTO).save(folder / "notes.png", pnginfo=notes)
    tifffile.imwrite(folder / "lzma.tif", PHOTO, compression="lzma")
    bands = np.dstack([PHOTO, PHOTO[..., :2]])
    tifffile.imwrite(folder / "bands.tif", bands, photometric="rgb", planarconfig="contig")
    assert [distance(read_image(path), PHOTO) for path in folder.iterdir()] == [0, 0, 0]
    tifffile.imwrite(folder / "a.tif", PHOTO)
    with tifffile.TiffFile(folder / "a.tif", mode="r+") as tiff:
        tiff.pages.first.tags["Compression"].overwrite(tifffile.COMPRESSION.JPEGXL)
    with pytest.raises(SuveError, match="a compression that suve cannot read"):
        read_image(folder / "a.tif")


@pytest.mark.parametrize("kind", ["float16", "float64"])
def test_float_tiffs_are_refused_for_the_true_cause(enhance, folder, kind):
    tifffile.imwrite(folder / "levels.tif", PHOTO.astype(kind), photometric="rgb")
    tifffile.imwrite(folder / "huge.tif", np.zeros((8, 8), kind))
    with tifffile.TiffFile(folder / "huge.tif", mode="r+") as tiff:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            tiff.pages.first.tags[tag].overwrite(9000)
    tifffile.imwrite(folder / "cut.tif", np.zeros((64, 64), kind))
    (folder / "cut.tif").write_bytes((folder / "cut.tif").read_bytes()[:4000])
    output = enhance(folder, fails=True).output
    assert "levels.tif holds floats up to" in output
    assert "huge.tif is over the limit of 80 megapixels" in output
    assert "cut.tif is truncated" in output


@pytest.mark.parametrize("suffix", [".png", ".tif", ".ppm"])
@pytest.mark.parametrize("bits", [8, 10, 12, 14])
def test_few_bits_in_a_16_bit_file_are_refused(enhance, folder, bits, suffix):
    for number, frame in enumerate(FRAMES):
        write_image(folder / f"{number}{suffix}", widened(frame, bits))
    assert f"0{suffix} uses only {bits} of its 16 bits" in enhance(folder, fails=True).output


def test_build_and_eval_refuse_12_bit_colour_too(suve, folder, tmp_path):
    depth = np.full(PHOTO.shape[:2], 2000, np.uint16)
    rgbd_scene(folder, [widened(frame, 12) for frame in FRAMES], depth)
    build = ("build", "--rgbd", folder, "--depth-scale", 1000, "--out", tmp_path / "out")
    for command in (build, ("eval", folder / "s/rgb")):
        assert "uses only 12 of its 16 bits" in suve(*command, fails=True).output


def test_dark_frames_of_a_16_bit_clip_stay_dark(folder):
    fade = [widened(PHOTO, bits) for bits in (12, 14, 16)]
    for number, frame in enumerate(fade):
        write_image(folder / f"{number}.png", frame)
    (clip,) = find_clips(folder, "frames")
    assert distance(list(clip.frames()), np.array(fade) >> 8) == 0
    write_image(folder / "widened.png", widened(PHOTO // 8, 16))
    assert distance(read_image(folder / "widened.png"), PHOTO // 8) == 0


@pytest.mark.parametrize("rgb", [PHOTO, PHOTO // 20], ids=["bright", "dark"])
def test_a_stated_range_is_heeded(folder, rgb):
    for bits, kind in ((7, "u1"), (10, ">u2"), (12, ">u2")):
        header = b"P6\n# 9 9\n64 48\n%d\n" % (2**bits - 1)
        (folder / f"{bits}.ppm").write_bytes(header + widened(rgb, bits).astype(kind).tobytes())
    chunk = b"sBIT\x0c\x0c\x0c"
    chunk = struct.pack(">I7sI", 3, chunk, zlib.crc32(chunk))
    content = cv2.imencode(".png", widened(rgb, 12)[..., ::-1] << 4)[1].tobytes()
    (folder / "a.png").write_bytes(content[:33] + chunk + content[33:])
    tifffile.imwrite(folder / "a.tif", widened(rgb, 12))
    with tifffile.TiffFile(folder / "a.tif", mode="r+") as tiff:
        tiff.pages.first.tags["BitsPerSample"].overwrite((12, 12, 12))
        tiff.filehandle.seek(tiff.pages.first.dataoffsets[0])
        digits = np.unpackbits(widened(rgb, 12).astype(">u2").view("u1")).reshape(-1, 16)
        tiff.filehandle.write(np.packbits(digits[:, 4:]).tobytes())
    assert max(distance(read_image(path), rgb) for path in folder.iterdir()) < 0.6


@pytest.mark.parametrize(("name", "kind"), [("{}.png", "uint16"), ("{}.tif", "float32")])
def test_depth_maps_are_not_taken_for_dark_colour(enhance, folder, name, kind):
    for side in ("raw", "reference", "depth"):
        (folder / side).mkdir()
    for number, frame in enumerate(FRAMES):
        write_image(folder / f"raw/{number}.png", frame)
        write_image(folder / f"reference/{number}.png", frame)
        depth = frame[..., 0].astype(kind) * 16
        depth[0] = np.nan if kind == "float32" else 0
        cv2.imwrite(folder / "depth" / name.format(number), depth)
    assert all(pair.depth for pair in find_photo_pairs(folder).train)
    enhance(folder)
