"""Fits the built-in styles again: python -m suve.renderers.style_generator PHOTOS OUT.json"""

import json
import sys
from pathlib import Path

from suve.images import find_images
from suve.styles.generator import fit_statistics

if __name__ == "__main__":
    statistics = fit_statistics(find_images(Path(sys.argv[1])))
    Path(sys.argv[2]).write_text(json.dumps(statistics) + "\n")
