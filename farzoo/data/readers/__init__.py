"""One reader for each format of labels. Each gives a `Reading`."""
