"""Mergeable summaries of weighted keys. Nothing here imports Beam."""

from .count_min import CountMinSketch
from .misra_gries import MisraGries
from .results import Hitter, TopK

__all__ = ["CountMinSketch", "Hitter", "MisraGries", "TopK"]
