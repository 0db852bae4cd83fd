"""DejaVu Sans, cut down to the characters that our figures use.

A PDF embeds the glyphs that it needs, and to find them Matplotlib parses all of the font's tables, for each file and
each weight. With the whole font that takes longer than drawing the figure.
"""

import functools
import os
import tempfile
import zlib
from pathlib import Path

import matplotlib as mpl
from fontTools import subset
from matplotlib import font_manager

FAMILY = "DejaVu Sans, abridged"
FILES = {400: "DejaVuSans.ttf", 700: "DejaVuSans-Bold.ttf"}
CHARACTERS = "".join(map(chr, range(32, 127))) + "αδεηθμπφΘΠΩℓ×·−≥≤∞√′½…“”’⁻⁰¹²³⁴⁵⁶⁷⁸⁹₀₁₂₃σ±∫Σ¼"


@functools.cache
def families() -> list[str]:
    """Return the value of `font.family`: the abridged font, and the whole one for any other character."""
    for weight, name in FILES.items():
        entry = font_manager.FontEntry(fname=str(_abridged(name)), name=FAMILY, weight=weight, size="scalable")
        font_manager.fontManager.ttflist.append(entry)
    return [FAMILY, "DejaVu Sans"]


def _abridged(name: str) -> Path:
    """Make the file once, from Matplotlib's own font and in its cache."""
    whole = Path(mpl.get_data_path(), "fonts", "ttf", name)
    path = Path(
        mpl.get_cachedir(), f"hardcmdp-{zlib.crc32(Path(__file__).read_bytes() + whole.read_bytes()):08x}-{name}"
    )
    if not path.exists():
        options = subset.Options(notdef_outline=True, glyph_names=True, legacy_kern=True, name_IDs=["*"])
        # The plain table of kerning is enough, and a ligature would make each PDF embed the font once more.
        options.drop_tables += ["FFTM", "MATH", "GDEF", "GPOS", "GSUB"]
        subsetter = subset.Subsetter(options)
        subsetter.populate(text=CHARACTERS)
        handle, draft = tempfile.mkstemp(dir=path.parent)  # each worker may be making it at once
        with subset.load_font(str(whole), options) as font, os.fdopen(handle, "wb") as file:
            subsetter.subset(font)
            font.save(file)
        Path(draft).replace(path)
    return path
