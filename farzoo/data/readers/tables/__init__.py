"""Tables of labels: CSV, workbooks, JSON lines and lists."""
