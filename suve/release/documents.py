"""Every file of a release that describes the videos."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml

from suve.dataset.format import MANIFEST, SUMS
from suve.errors import log
from suve.files import sha256_of, walk_files, write_atomically
from suve.release.card import CARD, render_card
from suve.release.croissant import croissant
from suve.release.details import TERMS_FILE
from suve.release.facts import Facts
from suve.release.figures import write_figures
from suve.release.index import INDEX, index_rows, to_csv


def write_documents(folder: Path, facts: Facts, contents: str) -> None:
    """Write all but the videos and the split. `contents` is a hash of those."""
    details, rows = facts.details, index_rows(facts)
    sums = {f"videos/{survey.header.path.name}": survey.sha256 for survey in facts.surveys}

    def write(name: str, text: str) -> None:
        write_atomically(folder / name, text.encode())

    def hash_new_files() -> None:
        names = {path.relative_to(folder).as_posix() for path in walk_files(folder)}
        sums.update({name: sha256_of(folder / name) for name in names - sums.keys()})

    write(INDEX, to_csv(rows))
    write(CARD, render_card(facts))
    write("CITATION.cff", _yaml(_citation(facts)))
    write_figures(folder, facts)
    if details.terms:
        write(TERMS_FILE, details.terms)
    if not facts.imported:
        write("recipe.yaml", _build_recipe(facts))
    hash_new_files()
    write("croissant.json", _json(croissant(folder, facts, rows, sums)))
    manifest = {
        "details": asdict(details),
        "date": facts.date,
        "suve_version": facts.suve_version,
        "contents": contents,
        "recipe": facts.settings,
        "inputs": facts.inputs,
    }
    write(MANIFEST, _json(manifest))
    hash_new_files()
    # The manifest comes last, so that a list that was cut short lacks it.
    names = sorted(sums, key=lambda name: (name == MANIFEST, name))
    write(SUMS, "".join(f"{sums[name]}  {name}\n" for name in names))
    restricted = [source.name for source in facts.sources if source.research_only]
    if "research" in facts.weights_terms.lower():
        restricted.append(f"{facts.weights_name}, which is for research use")
    if restricted and not details.terms and "-NC-" not in details.license:
        log.info(
            f"{details.license} allows commercial use, but this data owes something to "
            f"{' and '.join(restricted)}. Read the card's terms before you publish."
        )


def _json(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def _yaml(value: Any) -> str:
    return yaml.safe_dump(value, sort_keys=False, allow_unicode=True)


def _citation(facts: Facts) -> dict[str, Any]:
    """Citation File Format 1.2. Authors stand as entities, since a name cannot be split safely."""
    details = facts.details
    citation = {
        "cff-version": "1.2.0",
        "message": "Please cite this release, and the sources that its card names.",
        "type": "dataset",
        "title": f"{details.name}: paired synthetic underwater video",
        "version": details.version,
        "date-released": facts.date,
        "authors": [{"name": name} for name in dict.fromkeys(details.authors)]
        or [{"name": details.unnamed_publisher}],
        "license": None if details.terms else details.license,
        "url": details.url,
    }
    return {key: value for key, value in citation.items() if value}


def _build_recipe(facts: Facts) -> str:
    keys = ("renderer", "variants", "size", "seed", "precision")
    recipe = {key: facts.settings[key] for key in keys}
    recipe["require_styles"] = facts.photo_styles
    recipe |= {key: key in facts.settings for key in ("grade", "steady")}
    recipe["compact"] = facts.compact
    recipe |= facts.settings.get("renderer_settings", {})
    recipe |= {key: value for key, value in facts.variety.settings().items() if value}
    recipe["variants"] //= facts.variety.variants_a_draw
    videos = [survey.header for survey in facts.surveys]
    for key in (key for part in facts.source_parts for key in part.settings.__struct_fields__):
        if all(v.settings.get(key) == videos[0].settings.get(key, ()) for v in videos):
            recipe[key] = videos[0].settings[key]
    if facts.settings["weights"] and not facts.bundled_weights:
        recipe["weights"] = facts.weights_name
    if len(strides := {source["stride"] for source in facts.inputs}) == 1:
        recipe["stride"] = strides.pop()
    recipe["scenes"] = {}
    for side, videos in facts.sides.items():
        usual = {"stride": recipe.get("stride"), "style_pool": side if facts.photo_styles else None}
        for video in videos:
            own = {key: video.settings[key] for key in usual if video.settings[key] != usual[key]}
            recipe["scenes"][video.name] = {"side": side, **own}
    note = f"For `suve build --recipe`. {MANIFEST} has the hashes of the weights and the photos."
    return f"# {note}\n{_yaml(recipe)}"
