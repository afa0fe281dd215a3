"""What one client may ask of the server. Together these bound its memory."""

from dataclasses import dataclass
from math import inf

from farzoo.errors import FarzooError

MAX_FILES = 64


@dataclass(frozen=True)
class Limits:
    max_upload_mb: float = 50
    """The size of one request's body."""
    max_requests: int = 64
    """The requests that are being uploaded, waiting or being scored."""
    timeout: float = 30
    """The seconds that a client has to send its upload, and may otherwise stay silent."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 0 < value < inf:
                raise FarzooError(f"--{name.replace('_', '-')} must be a number above 0, not {value:g}.")
