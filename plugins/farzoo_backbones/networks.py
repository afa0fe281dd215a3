"""The networks of timm, and AlexNet, which timm lacks."""

import math
from difflib import get_close_matches
from typing import Any

import timm
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from timm.models import load_state_dict, split_model_name_tag
from torch import Tensor, nn
from torchvision.models import AlexNet_Weights, alexnet

from farzoo.parts import Context, FarzooError, Shapes
from farzoo_backbones import NetworkOptions, TimmOptions
from farzoo_backbones.network import NetworkBackbone

_FEW_TOKENS = 600
"""Beyond this, a whole attention matrix outgrows the CPU's cache."""


class TimmBackbone(NetworkBackbone):
    network: Any

    def __init__(self, options: TimmOptions, shapes: Shapes, context: Context) -> None:
        super().__init__(options, shapes, context)
        settings: dict[str, Any] = {"num_classes": 0}
        published = _published_settings(options.name)
        if published and published.fixed_input_size:
            settings["img_size"] = self.size
        if self.needs_weights and options.weights:
            settings["pretrained_cfg_overlay"] = {"file": str(options.weights), "custom_load": False}
        with self.loading_weights(options.name):
            network: Any = timm.create_model(options.name, pretrained=self.needs_weights, **settings)
            if "pretrained_cfg_overlay" in settings:
                _require_all_loaded(network, timm.create_model(options.name, pretrained=True, **settings))
        patches = getattr(network, "patch_embed", None)
        if isinstance(patch := getattr(patches, "patch_size", None), tuple) and "img_size" in settings:
            # A patch embedding drops the pixels past its last whole patch, and a defect may lie there.
            whole = (self.size[0] // patch[0] * patch[0], self.size[1] // patch[1] * patch[1])
            patches.img_size = self.size = whole  # type: ignore[union-attr]
        for module in network.modules():
            if getattr(module, "fused_attn", False):
                module.register_forward_pre_hook(_choose_attention)
        self.adopt(network, network.pretrained_cfg["mean"], network.pretrained_cfg["std"])

    def features(self, normalised: Tensor) -> Any:
        return self.network.forward_features(normalised)

    def as_maps(self, features: Any) -> list[Tensor]:
        if not isinstance(features, Tensor):
            return [found for item in features for found in self.as_maps(item)]
        if features.ndim == 3:  # N x tokens x D
            prefix = getattr(self.network, "num_prefix_tokens", 0)
            grid = features[:, prefix:].unflatten(1, self._token_grid(features.shape[1] - prefix))
            class_token = [features[:, 0, :, None, None]] if prefix and self.options.class_token else []
            return [*class_token, grid.permute(0, 3, 1, 2)]
        channels_last = getattr(self.network, "output_fmt", None) == "NHWC"
        return [features.permute(0, 3, 1, 2) if channels_last else features]

    def _token_grid(self, count: int) -> tuple[int, int]:
        """The grid of `count` cells that is nearest to the image's shape."""
        rows = math.sqrt(count * self.size[0] / self.size[1])
        height = min(
            (side for side in range(1, count + 1) if count % side == 0), key=lambda side: abs(side - rows)
        )
        return height, count // height


def _choose_attention(module: Any, args: tuple[Any, ...]) -> None:
    """In bf16 on a CPU without AMX, torch's fused attention takes twice as long as two plain products."""
    tokens = args[0] if args and isinstance(args[0], Tensor) else None
    module.fused_attn = not (
        tokens is not None
        and tokens.is_cpu
        and torch.is_autocast_enabled("cpu")
        and math.prod(tokens.shape[1:-1]) <= _FEW_TOKENS
        and not torch.cpu.get_capabilities().get("amx_bf16")
    )


def _require_all_loaded(network: nn.Module, twin: nn.Module) -> None:
    """timm leaves a layer random if the file lacks it, and then two loads of the file differ there."""
    for (name, weight), other in zip(network.named_parameters(), twin.parameters(), strict=True):
        if not weight.equal(other):
            raise ValueError(f"the file lacks '{name}'")


def _published_settings(name: str) -> Any:
    # Only registered names: for one such as `hf-hub:...`, loading a model would use the network.
    if not timm.is_model(name):
        nearest = get_close_matches(split_model_name_tag(name)[0], timm.list_models())
        hint = f" The nearest names are: {', '.join(nearest)}." if nearest else ""
        raise FarzooError(f"timm has no model named '{name}'.{hint}")
    try:
        return timm.models.get_pretrained_cfg(name)
    except RuntimeError:
        tags = timm.list_pretrained(f"{split_model_name_tag(name)[0]}.*")
        raise FarzooError(f"timm has no weights named '{name}'. It has: {', '.join(tags)}.") from None


class AlexNet(NetworkBackbone):
    network: Any

    def __init__(self, options: NetworkOptions, shapes: Shapes, context: Context) -> None:
        super().__init__(options, shapes, context)
        with self.loading_weights("alexnet"):
            download = self.needs_weights and not options.weights
            network = alexnet(weights=AlexNet_Weights.IMAGENET1K_V1 if download else None, progress=False)
            if self.needs_weights and options.weights:
                network.load_state_dict(load_state_dict(str(options.weights), weights_only=True))
        self.adopt(network, IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD)

    def features(self, normalised: Tensor) -> Tensor:
        return self.network.features(normalised)
