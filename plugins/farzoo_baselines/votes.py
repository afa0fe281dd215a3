"""Logits for the classifiers that count votes."""

from torch import Tensor

FLOOR = 1e-6


def log_shares(shares: Tensor) -> Tensor:
    """Logits whose softmax gives the shares back, yet are finite for a class with no vote."""
    return (shares + FLOOR).log()
