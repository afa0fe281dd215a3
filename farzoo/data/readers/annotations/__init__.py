"""The formats of labelling programs, with their boxes, polygons and masks."""
