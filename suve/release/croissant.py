"""Croissant 1.1 metadata. Its records are index.csv's rows: its readers cannot open HDF5."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

from suve.release.card import CARD, TAGS, statements
from suve.release.facts import Facts
from suve.release.index import INDEX, Row, columns_of

_TERMS = """arrayShape citeAs column containedIn equivalentProperty extract field fileObject
fileProperty fileSet format includes isArray isLiveDataset jsonPath key md5 parentField path
recordSet references regex repeated replace samplingRate separator source subField transform"""
CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "prov": "http://www.w3.org/ns/prov#",
    "conformsTo": "dct:conformsTo",
    "name": {"@container": "@language"},
    "description": {"@container": "@language"},
    "data": {"@id": "cr:data", "@type": "@json"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    **{term: f"cr:{term}" for term in _TERMS.split()},
}
DATA_TYPES = {str: "sc:Text", int: "sc:Integer", float: "sc:Float"}
MEDIA_TYPES = {".csv": "text/csv", ".h5": "application/x-hdf5"}


def croissant(folder: Path, facts: Facts, rows: list[Row], sums: dict[str, str]) -> dict[str, Any]:
    details, says = facts.details, statements(facts)
    metadata = {
        "@context": CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.1",
        "name": details.name,
        "version": details.version,
        "description": says.summary.strip(),
        "license": details.license_link,
        "url": details.url or CARD,
        "creator": [{"@type": "sc:Person", "name": author} for author in details.authors]
        or [{"@type": "sc:Organization", "name": details.unnamed_publisher}],
        "datePublished": facts.date,
        "citeAs": says.citation.strip(),
        "keywords": TAGS,
        "rai:hasSyntheticData": True,
        "rai:dataCollection": says.method.strip(),
        "rai:dataUseCases": says.uses.strip(),
        "rai:dataLimitations": says.limits.strip(),
        "rai:dataBiases": says.biases.strip(),
        "rai:personalSensitiveInformation": says.people.strip(),
        "rai:dataSocialImpact": says.impact.strip(),
        "prov:wasDerivedFrom": [
            {"@id": source.url, "prov:label": source.name, "sc:comment": source.role}
            for source in facts.sources
        ]
        + [{"prov:label": text} for text in facts.other_sources],
        "prov:wasGeneratedBy": {
            "@type": "prov:Activity",
            "prov:label": f"suve {'import' if facts.imported else 'build'}",
            "sc:comment": says.method.strip(),
        },
        "distribution": [
            {
                "@type": "cr:FileObject",
                "@id": quote(name),
                "contentUrl": quote(name),
                "contentSize": f"{(folder / name).stat().st_size} B",
                "encodingFormat": media_type,
                "sha256": sha256,
            }
            for name, sha256 in sorted(sums.items())
            if (media_type := MEDIA_TYPES.get(Path(name).suffix))
        ],
        "recordSet": [_record_set(rows)],
    }
    return {key: value for key, value in metadata.items() if value}


def _record_set(rows: list[Row]) -> dict[str, Any]:
    return {
        "@type": "cr:RecordSet",
        "@id": "pairs",
        "name": "pairs",
        "description": "The array underwater/<variant> of `file`, paired with its array `clean`.",
        "key": {"@id": "pairs/pair"},
        "field": [
            {
                "@type": "cr:Field",
                "@id": f"pairs/{quote(column)}",
                "dataType": DATA_TYPES[kind],
                "source": {"fileObject": {"@id": INDEX}, "extract": {"column": column}},
            }
            for column, kind in columns_of(rows).items()
        ],
    }
