"""Tiled inference on a large image, and its outputs. These modules need the extra `maps`."""
