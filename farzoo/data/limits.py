"""The sizes past which input is refused at once, instead of exhausting time or memory."""

MAX_PIXELS = 150_000_000
MAX_FILE_BYTES = 500_000_000
MAX_ROWS = 2_000_000
MAX_LABELS = 5_000
MAX_TARGETS = 1_000_000_000  # images x labels, a byte each
MIN_TILE, MAX_TILE = 8, 4096
MAX_TILE_ROW_BYTES = 1_000_000_000  # what must be held to read one row of tiles from a file in strips
