"""What the name of a joint or a link says."""

import re


def words(name: str) -> list[str]:
    """In lower case: `mixamorig:LeftHandIndex1` gives mixamorig, left, hand, index and 1."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)]


def side_of(name: str) -> int:
    """1 for the left, -1 for the right, and 0 if the name does not say."""
    left, right = (side in name.lower() or side[0] in words(name) for side in ("left", "right"))
    return left - right
