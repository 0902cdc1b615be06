"""Uploading a release to the Hugging Face Hub, as one tag of a dataset repository."""

import glob
from pathlib import Path

from huggingface_hub import DatasetInfo, HfApi

from suve.dataset.format import SUMS
from suve.errors import SuveError, log, some_of
from suve.release.card import CARD
from suve.release.checksums import read_sums
from suve.release.details import TERMS_FILE, read_manifest

DATASET = "dataset"
# What an earlier version may have, and this one not. That version's tag keeps it.
REPLACED = ["videos/*.h5", "figures/depth.png", "recipe.yaml", TERMS_FILE]
# https://huggingface.co/docs/hub/storage-limits
FREE_PRIVATE_BYTES = 100e9


def upload(release: Path, repository: str, public: bool) -> str:
    """Upload, and return the address. It is tagged, and made public, once every file is there."""
    details, _ = read_manifest(release)
    tag, names = f"v{details.version}", [SUMS, *read_sums(release)]
    api = HfApi()
    try:
        url = api.create_repo(repository, repo_type=DATASET, private=True, exist_ok=True)
        info = api.dataset_info(url.repo_id)
        _require_suitable(api, info, tag, public)
        size = sum((release / name).stat().st_size for name in names)
        if info.private and size > FREE_PRIVATE_BYTES:
            log.warning(
                f"The release is {size / 1e9:,.1f} GB, and the repository is private while it "
                f"fills, even with --public. A free account has {FREE_PRIVATE_BYTES / 1e9:g} GB of "
                "private storage in all. Without a paid plan, stop now, make the repository public "
                "on the Hub, and run this with --public."
            )
        commit = api.upload_folder(
            repo_id=url.repo_id,
            repo_type=DATASET,
            folder_path=release,
            allow_patterns=[glob.escape(name) for name in names],
            delete_patterns=REPLACED,
            commit_message=f"Release {details.name} {details.version}",
        )
        if public:
            api.update_repo_settings(url.repo_id, repo_type=DATASET, private=False)
        api.create_tag(url.repo_id, repo_type=DATASET, tag=tag, revision=commit.oid)
    except SuveError:
        raise
    except Exception as error:  # the library's HTTP client, and so its errors, change by version
        raise SuveError(
            f"the upload to {repository} failed: {error}\n"
            f"{release} is complete. Run the same command again to resume."
        ) from error
    return str(url)


def _require_suitable(api: HfApi, info: DatasetInfo, tag: str, public: bool) -> None:
    repository = info.id
    if not info.private and not public:
        raise SuveError(
            f"{repository} exists and is public, so everyone would see the upload. "
            "Add --public, or name another repository."
        )
    if tag in [ref.name for ref in api.list_repo_refs(repository, repo_type=DATASET).tags]:
        raise SuveError(f"{repository} already has {tag}. Release another --version.")
    files = {file.rfilename for file in info.siblings or []}
    if SUMS not in files and (others := sorted(files - {".gitattributes", CARD})):
        raise SuveError(
            f"{repository} holds something other than a release ({some_of(others)}). "
            "Name another repository."
        )
