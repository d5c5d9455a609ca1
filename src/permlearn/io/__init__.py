"""Ranking files and saved models."""

from permlearn.io._data import RankingData
from permlearn.io._read import read_rankings
from permlearn.io._saving import load_model, save_model
from permlearn.io._write import write_rankings

__all__ = ["RankingData", "load_model", "read_rankings", "save_model", "write_rankings"]
