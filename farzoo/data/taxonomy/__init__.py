"""Taxonomies: reading them from users' files, matching them to classes, and writing them as OWL."""

from farzoo.data.taxonomy.graph import Taxonomy
from farzoo.data.taxonomy.load import load_taxonomy

__all__ = ["Taxonomy", "load_taxonomy"]
