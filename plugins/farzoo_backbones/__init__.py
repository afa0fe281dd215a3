"""Backbones: any timm model, AlexNet, and an ensemble of any backbones."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator

from farzoo.parts import Options, PartSpec, Slot, hookimpl, resolve_slot


class NetworkOptions(Options):
    pretrained: bool = True
    """Start from the published weights. With false, the weights are random."""
    weights: Path | None = None
    """A local file of weights, used instead of a download."""
    size: int | None = Field(default=None, ge=16, le=4096)
    """Resize the input, keeping its shape, to the area of a square with this side."""
    scale: float = Field(default=1.0, gt=0, le=8)
    """Without `size`, resize the input by this factor."""
    keep: float = Field(default=1.0, gt=0, le=1)
    """The fraction of the network's blocks that is kept. Earlier blocks give finer maps, sooner."""
    read: tuple[Annotated[float, Field(gt=0, lt=1)], ...] = ()
    """Earlier blocks that give a map too, each as a fraction of the kept depth."""


class TimmOptions(NetworkOptions):
    name: str
    """The model's name in timm, with or without a weights tag."""
    class_token: bool = False
    """A transformer's class token comes before each of its maps, as a map of one position."""


class EnsembleOptions(Options):
    members: tuple[Slot, ...] = Field(min_length=1)
    """The backbones, each a table like the backbone slot, or just a timm model's name."""
    pretrained: bool = True
    """With false, every member has random weights."""

    @field_validator("members", mode="before")
    @classmethod
    def _resolve(cls, members: Any) -> list[Slot]:
        listed = members.split(",") if isinstance(members, str) else members
        if not isinstance(listed, list | tuple):
            raise ValueError("it must be a list")
        slots = [
            {"part": "timm", "name": member.strip()} if isinstance(member, str) else member
            for member in listed
        ]
        return [
            resolve_slot("backbone", slot, f"backbone.members.{place}") for place, slot in enumerate(slots)
        ]


@hookimpl
def farzoo_backbones() -> list[PartSpec]:
    backbones = (
        ("timm", "Any CNN or transformer in timm, by name", "networks:TimmBackbone", TimmOptions),
        ("alexnet", "AlexNet's convolutions, from torchvision", "networks:AlexNet", NetworkOptions),
        ("ensemble", "Several backbones side by side", "ensemble:Ensemble", EnsembleOptions),
    )
    examples: dict[str, list[Slot]] = {
        "timm": [{"name": "test_resnet", "read": [0.5]}, {"name": "test_vit", "size": 32}],
        "ensemble": [{"members": ["test_resnet", {"part": "timm", "name": "test_vit", "size": 32}]}],
    }
    return [
        PartSpec(
            name=name,
            summary=summary,
            target=f"{__name__}.{target}",
            options=options,
            takes="images",
            gives="maps",
            examples=examples.get(name, [{}]),
        )
        for name, summary, target, options in backbones
    ]
