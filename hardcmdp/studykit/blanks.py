"""The blanks in a study's sentences, such as {a1.rate}, which the report fills from the counts."""

import re

_POINT = r"([a-z]\d+)\[(-?\d+)\]"
BLANK = re.compile(rf"\{{(?:([a-z]\d+)\.(\w+)|{_POINT}(?:/{_POINT})?)\}}")
"""A series' key with a fact; or with the place of a point, perhaps over another point."""
FACTS = ("rate", "power", "divided", "factor", "apart")
