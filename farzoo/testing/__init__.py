"""The checks of `farzoo plugin check`, for a plugin's own tests."""

from farzoo.testing.conformance import assert_conforms

__all__ = ["assert_conforms"]
