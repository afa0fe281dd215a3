"""A backbone around one network: resize, normalise, run, and lay the result out as feature maps."""

import math
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from farzoo.parts import Backbone, Context, FarzooError, Shapes, coarsened
from farzoo_backbones import NetworkOptions
from farzoo_backbones.cutting import drop_unused_end, input_of, last_blocks, remove, watch, with_inputs_of

_ENLARGEMENTS = (1, 1.5, 2, 3, 4, 6)


class NetworkBackbone(Backbone):
    """A subclass creates its network for `self.size`, and hands it to `adopt`."""

    mean: Tensor
    std: Tensor

    def __init__(self, options: NetworkOptions, shapes: Shapes, context: Context) -> None:
        super().__init__(options, shapes, context)
        _, height, width = shapes[0]
        scale = options.size / math.sqrt(height * width) if options.size else options.scale
        self.size = (round(height * scale), round(width * scale))
        self.needs_weights = not context.restoring and (options.pretrained or options.weights is not None)
        if self.needs_weights and options.weights and not options.weights.is_file():
            raise FarzooError(f"There is no weights file {options.weights}.")

    def features(self, normalised: Tensor) -> Any:
        raise NotImplementedError

    def as_maps(self, features: Any) -> list[Tensor]:
        return [features]

    @contextmanager
    def loading_weights(self, name: str) -> Iterator[None]:
        """Explains a failure to get the weights. Going on with random ones would be silently wrong."""
        try:
            with redirect_stdout(sys.stderr):  # torch announces a download on stdout, which is for results
                yield
        except Exception as error:
            if not self.needs_weights:
                raise
            origin = f"from {self.options.weights}" if self.options.weights else "by download"
            cause = next(iter(str(error).splitlines()), "")[:200]
            raise FarzooError(
                f"Cannot get the weights of '{name}' {origin} ({type(error).__name__}: {cause}).\n"
                "Give a local file with --set backbone.weights=FILE (in an ensemble, as a member's option), "
                "or train from random weights with --set backbone.pretrained=false."
            ) from error

    def adopt(self, network: nn.Module, mean: Sequence[float], std: Sequence[float]) -> None:
        self.network = network.eval()
        self.register_buffer("mean", torch.tensor(mean).view(-1, 1, 1) * 255)
        self.register_buffer("std", torch.tensor(std).view(-1, 1, 1) * 255)
        features, calls = self._try_an_image()
        drop_unused_end(network, calls)
        self._blocks = last_blocks(features, calls)  # a plain list: the network owns these modules
        if dropped := self._blocks[max(1, round(self.options.keep * len(self._blocks))) :]:
            remove(network, [step for block in dropped for step in block])
            self._blocks = self._blocks[: -len(dropped)]
        last = len(self._blocks) - 1
        self._read = {max(0, round(share * (last + 1)) - 1) for share in self.options.read} & {*range(last)}
        with torch.no_grad():
            self.output = tuple(tuple(found.shape[1:]) for found in self(self._blank()))

    def _blank(self) -> Tensor:
        return torch.zeros(1, *self.shapes[0], dtype=torch.uint8)

    @torch.no_grad()
    def _try_an_image(self) -> tuple[Any, list[Any]]:
        """Enlarges the input until the network takes it: Inception, for one, needs 75 pixels a side."""
        height, width = self.size
        for factor in _ENLARGEMENTS:
            self.size = (round(height * factor), round(width * factor))
            try:
                return watch(self.network, lambda: self.features(self._normalise(self._blank())))
            except (RuntimeError, AssertionError) as error:
                failure = error
        raise FarzooError(
            f"The backbone cannot take images of {width} x {height} pixels ({failure}).\n"
            "Set its own size, as in --set image_size=[224,224]."
        )

    def _normalise(self, images: Tensor) -> Tensor:
        pixels = images.float()
        if pixels.shape[2:] != self.size:
            pixels = functional.interpolate(pixels, self.size, mode="bilinear", antialias=True)
        return (pixels - self.mean) / self.std

    def forward(self, images: Tensor) -> list[Tensor]:
        after_read = [self._blocks[place + 1][0] for place in sorted(self._read)]
        return self._output(with_inputs_of(after_read, lambda: self.features(self._normalise(images))))

    def blocks(self) -> Sequence[nn.Module]:
        return self._blocks

    def front(self, images: Tensor, remaining: int) -> list[Tensor]:
        cut = len(self._blocks) - remaining
        first = min([cut, *self._read])
        signal = input_of(self._blocks[first][0], lambda: self.features(self._normalise(images)))
        return self._run([signal], first, cut)

    def rest(self, features: list[Tensor], remaining: int) -> list[Tensor]:
        return self._output(self._run(features, len(self._blocks) - remaining, len(self._blocks)))

    def _output(self, signals: list[Any]) -> list[Tensor]:
        maps = [found for signal in signals for found in self.as_maps(signal)]
        # An early block's feature map is many times larger, and would fill the cache.
        return [coarsened(one, maps[-1].shape[2:]) for one in maps] if self._read else maps

    def _run(self, signals: list[Tensor], first: int, end: int) -> list[Tensor]:
        """The last signal goes through these blocks. Those that are read on the way stay before it."""
        *read, signal = signals
        for place in range(first, end):
            read += [signal] if place - 1 in self._read else []
            signal = self._blocks[place](signal)
        return [*read, signal]
