"""The default search."""

from jfenv.falsifiers.evolution import CrossEntropy


class DefaultSearch(CrossEntropy):
    """The default search."""
