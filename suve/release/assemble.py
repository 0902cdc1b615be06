"""Making a release folder, which appears only when it is whole."""

import shutil
import threading
from concurrent.futures import as_completed
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from suve.compute import frame_pool, usable_cores
from suve.dataset.folder import read_headers
from suve.dataset.format import VideoHeader, digest, is_release, mixed_settings, video_path
from suve.dataset.rooms import noting_rooms
from suve.dataset.selection import videos_of_split
from suve.dataset.sides import SplitPlan
from suve.dataset.split import Split, write_split
from suve.dataset.verify import missing_files
from suve.errors import SuveError, log
from suve.files import PARTIAL_SUFFIX, atomic_path, locked, require_space
from suve.release.checksums import release_problems
from suve.release.details import Details, read_manifest
from suve.release.documents import write_documents
from suve.release.facts import Facts
from suve.release.survey import Survey, require_publishable, survey_video


def make_release(folder: Path, out: Path, details: Details, reuse: bool) -> tuple[Path, bool]:
    """The release's folder, and whether it is new. With `reuse`, the very same one may exist."""
    release = out / details.stem
    headers, sides = _complete_videos(folder)
    contents = digest({h.name: [h.fingerprint, sides[h.name]] for h in headers})
    with locked(out):
        if release.exists():
            if reuse:
                earlier, manifest = read_manifest(release)
                # --hub gives a new release its address, and takes an earlier one as it is.
                same_details = earlier in (details, replace(details, url=None))
                if same_details and manifest["contents"] == contents:
                    return release, False
            raise SuveError(
                f"{release} already exists, and a version never changes. Give another --version."
            )
        staging = out / f".{details.stem}{PARTIAL_SUFFIX}"
        shutil.rmtree(staging, ignore_errors=True)
        try:
            surveys = _take_videos(headers, staging)
            headers = [survey.header for survey in surveys]
            write_split(staging, Split.of(headers, sides), headers)
            # Not the build's own plan, which may name local paths. This one pins the split.
            noting_rooms(SplitPlan(sides, from_lists=True), headers).write(staging)
            write_documents(staging, Facts(details, surveys, sides), contents)
            staging.rename(release)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    return release, True


def require_sound(release: Path) -> None:
    if problems := release_problems(release):
        raise SuveError(problems[0])


def _complete_videos(folder: Path) -> tuple[list[VideoHeader], dict[str, str]]:
    """The videos of the split, and their sides. Everything that is quick to refuse is refused."""
    if is_release(folder):
        require_sound(folder)
    headers = read_headers(folder)
    if problems := missing_files(folder) + mixed_settings(headers):
        raise SuveError(
            f"{folder} is incomplete:\n  " + "\n  ".join(problems[:5]) + "\n"
            "Finish the build, without the scenes that cannot be built, and run `suve split`."
        )
    headers, sides = videos_of_split(folder, headers)
    for header in headers:
        require_publishable(header.path)
    return headers, sides


def _take_videos(headers: list[VideoHeader], staging: Path) -> list[Survey]:
    """Link or copy the videos and survey those, so that no build can come between."""
    (staging / "videos").mkdir(parents=True)
    sizes = {header.name: header.path.stat().st_size for header in headers}
    if unlinked := {h.name for h in headers if not _link(h.path, video_path(staging, h.name))}:
        needed = sum(sizes[name] for name in unlinked)
        require_space(staging.parent, needed)
        log.info(
            f"Copying {needed / 1e9:.3g} GB: {staging.parent} cannot link to the dataset's files."
        )
    stopped, counting = threading.Event(), threading.Lock()

    def advance(count: int) -> None:
        if stopped.is_set():
            raise InterruptedError
        with counting:
            bar.update(count)

    def take(header: VideoHeader) -> Survey:
        target = video_path(staging, header.name)
        if header.name in unlinked:
            with atomic_path(target) as partial:
                shutil.copyfile(header.path, partial)
        try:
            return survey_video(replace(header, path=target), advance)
        except SuveError as error:
            raise SuveError(str(error).replace(str(target), str(header.path))) from None

    bar = tqdm(desc="Checking", total=sum(sizes.values()), unit="B", unit_scale=True, leave=False)
    with bar, frame_pool(usable_cores()) as pool:
        try:
            futures = [pool.submit(take, header) for header in headers]
            for future in as_completed(futures):
                future.result()
        finally:
            stopped.set()
    return [future.result() for future in futures]


def _link(source: Path, target: Path) -> bool:
    """Try a hard link. It keeps today's bytes, since builds never write into a file."""
    try:
        target.hardlink_to(source.resolve())
    except OSError:
        return False
    return True
