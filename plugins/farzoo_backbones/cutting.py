"""Finds where any network can be cut in two, by tracing one image with forward hooks."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from threading import get_ident
from typing import Any

from torch import Tensor, nn


@dataclass(frozen=True)
class Call:
    module: nn.Module
    inputs: tuple[Any, ...]
    output: Any
    # Torch counts a tensor's in-place changes, which its identity does not show.
    version_in: int | None
    version_out: int | None


def _steps(network: nn.Module) -> Iterator[nn.Module]:
    """The network's children, with plain containers opened."""
    for child in network.children():
        if isinstance(child, nn.ModuleList) or type(child).forward is nn.Sequential.forward:
            yield from _steps(child)
        else:
            yield child


def watch(network: nn.Module, run: Callable[[], Any]) -> tuple[Any, list[Call]]:
    """What `run` gives, and the calls that it makes to the network's steps."""
    calls: list[Call] = []
    versions_in: list[int | None] = []

    def before(module: nn.Module, args: tuple[Any, ...]) -> None:
        versions_in.append(getattr(args[0], "_version", None) if args else None)

    def after(module: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any], output: Any) -> None:
        inputs = (*args, *(value for value in kwargs.values() if value is not None and value is not False))
        calls.append(Call(module, inputs, output, versions_in.pop(), getattr(output, "_version", None)))

    with ExitStack() as hooks:
        for step in _steps(network):
            hooks.enter_context(step.register_forward_pre_hook(before))
            hooks.enter_context(step.register_forward_hook(after, with_kwargs=True))
        return run(), calls


def last_blocks(output: Any, calls: list[Call]) -> list[nn.Sequential]:
    """The longest run of calls at the end in which each takes only what the one before gave.

    A block is a step with weights, and the norms, activations and pools that follow it.
    """
    uses = Counter(call.module for call in calls)
    blocks: list[nn.Sequential] = []
    following: list[nn.Module] = []
    signal, version = output, getattr(output, "_version", None)
    for call in reversed(calls):
        chained = call.output is signal and call.version_out == version and len(call.inputs) == 1
        if not chained or version is None or call.version_in is None:
            break
        following.insert(0, call.module)
        if any(parameter.ndim > 1 for parameter in call.module.parameters()):
            if uses[call.module] > 1:
                break
            blocks.insert(0, nn.Sequential(*following))
            following = []
        signal, version = call.inputs[0], call.version_in
    return blocks


class _Reached(Exception):
    pass


def input_of(step: nn.Module, run: Callable[[], Any]) -> Tensor:
    """Runs a network only as far as `step`, and gives what `step` would have taken."""

    def stop(module: nn.Module, args: tuple[Any, ...]) -> None:
        raise _Reached(args[0])

    with step.register_forward_pre_hook(stop):
        try:
            run()
        except _Reached as reached:
            return reached.args[0]
    raise RuntimeError("The network never called the block at which it is cut.")


def with_inputs_of(steps: list[nn.Module], run: Callable[[], Any]) -> list[Any]:
    """What each of these steps takes, and then what `run` gives. Unlike `input_of`, it can be exported."""
    taken, thread = [], get_ident()

    def note(module: nn.Module, args: tuple[Any, ...]) -> None:
        if get_ident() == thread:  # a program may predict with one model in several threads
            taken.append(args[0])

    with ExitStack() as hooks:
        for step in steps:
            hooks.enter_context(step.register_forward_pre_hook(note))
        output = run()
    return [*taken, output]


def drop_unused_end(network: nn.Module, calls: list[Call]) -> None:
    """Removes the layers after the last one that ran, such as VGG's 120 million dense weights."""
    called = {call.module for call in calls}
    for name, child in reversed(list(network.named_children())):
        if called & set(child.modules()):
            break
        setattr(network, name, nn.Identity())


def remove(network: nn.Module, steps: list[nn.Module]) -> None:
    for parent in list(network.modules()):
        for name, child in parent.named_children():
            if child in steps:
                setattr(parent, name, _Skipped())


class _Skipped(nn.Module):
    def forward(self, signal: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return signal
