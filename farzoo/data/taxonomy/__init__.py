"""Taxonomies: reading them from users' files, matching them to classes, and writing them as OWL."""

from farzoo.data.taxonomy.formats import read_ontology
from farzoo.data.taxonomy.graph import Taxonomy
from farzoo.data.taxonomy.load import load_taxonomy
from farzoo.data.taxonomy.owl_writer import write_owl

__all__ = ["Taxonomy", "load_taxonomy", "read_ontology", "write_owl"]
