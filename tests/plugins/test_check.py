import json
from pathlib import Path

import pytest
import torch

from farzoo import check_plugin
from farzoo.registry.catalog import catalog
from farzoo.testing import assert_conforms
from plugins.making import farzoo, hook

FAULTY = Path(__file__).with_name("faulty.py").read_text()


def faults(plugin="third"):
    return [fault for checked in check_plugin(plugin)["checked"] for fault in checked["faults"]]


@pytest.fixture
def offer(install):
    return lambda kind, target: install("third", hook(kind, target=f"third_party.part:{target}"), part=FAULTY)


@pytest.mark.parametrize("plugin", [one.name for one in catalog().plugins if one.package == "farzoo"])
def test_our_own_plugins_conform(plugin):
    assert faults(plugin) == []


@pytest.mark.parametrize(
    ("kind", "target"),
    [("relation", "Relation"), ("classifier", "Means"), ("backbone", "Cnn"), ("views", "Flips")],
)
def test_a_sound_part_passes_and_leaves_the_random_state_alone(offer, kind, target):
    offer(kind, target)
    before = torch.get_rng_state()
    assert f"ok    {kind} mine" in farzoo("plugin", "check", "third").stdout
    assert torch.get_rng_state().equal(before)


@pytest.mark.parametrize(
    ("kind", "target", "wrong", "mend"),
    [
        ("relation", "NoOutput", "has `output` = (5, 28)", "a tuple of shapes, each C x D"),
        ("relation", "Swapped", "[(6, 28, 5)]", "`forward` and `self.output` agree"),
        ("relation", "Double", "torch.float64", "return torch.float32"),
        ("relation", "NotFinite", "NaN", "Guard each log"),
        ("relation", "Squeezed", "a batch of 1", "`squeeze`"),
        ("relation", "MixesImages", "alone than in a batch", "axis 0"),
        ("relation", "AlwaysDrops", "another output each time", "`self.training`"),
        ("relation", "UnusedLayer", "no gradient for layer.weight, layer.bias", "Remove one that is unused"),
        ("relation", "Rounds", "no gradient for layer.weight.", "rounding"),
        ("relation", "Detaches", "no gradient back", "`detach`"),
        ("relation", "PlainTensor", "after saving and loading", "parameters and buffers"),
        ("relation", "StaysOnCpu", "on a GPU", "`device=`"),
        ("relation", "Prints", "prints to stdout", "farzoo.parts.log"),
        ("relation", "DividesByCounts", "counts of zero: ZeroDivisionError", "part.py, line"),
        ("relation", "OneTask", "in a single-label task", "part.py, line"),
        ("relation", "FlatWeights", "label weights", "N x C x C"),
        ("relation", "Absent", "failed to load", "no attribute 'Absent'"),
        ("head", "OneMap", "((12, 8, 14), (16, 4, 7))", "part.py, line"),
        ("classifier", "Relation", "wrong class", "subclass of Classifier"),
        ("classifier", "ForgetsFit", "fails after saving and loading", "parameters and buffers"),
        ("classifier", "LateBuffer", '"scale"', "Register every buffer in the constructor"),
        ("backbone", "BareMap", "gives a Tensor", "a list of tensors"),
        ("backbone", "OnlyBlocks", "cannot be cut", "Define `front` and `rest`"),
        ("backbone", "BadCut", "remaining=1", "equal `forward(images)`"),
        ("views", "OwnDice", "another output each time", "`draws`"),
        ("views", "PastTheEnd", "rows that do not exist", "`epoch`"),
    ],
)
def test_a_fault_names_the_part_and_what_to_mend(offer, kind, target, wrong, mend):
    offer(kind, target)
    (fault,) = faults()
    assert fault.startswith(f"The {kind} 'mine'")
    assert wrong in fault
    assert mend in fault


def test_the_command_and_the_helper_report_the_same_fault(offer):
    offer("relation", "Prints")
    (fault,) = faults()
    assert f"FAIL  relation mine\n      {fault}" in farzoo("plugin", "check", "third", code=1).stdout
    assert json.loads(farzoo("plugin", "check", "third", "--json", code=1).stdout) == check_plugin("third")
    with pytest.raises(AssertionError, match="prints to stdout"):
        assert_conforms("third")


def test_required_options_come_from_the_examples(install):
    options = "class Needs(Options):\n    rounds: int\n"
    install(
        "third", hook("relation", target="third_party.part:Relation", options="Needs") + options, part=FAULTY
    )
    (fault,) = faults()
    assert "examples=" in fault
    assert "'relation.rounds' needs a value" in fault
    spec = {"target": "third_party.part:Relation", "options": "Needs", "examples": "[{'rounds': 2}]"}
    install("third", hook("relation", **spec) + options)
    assert faults() == []


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("import absent_library", "No module named 'absent_library'"),
        (hook("head").replace("@hookimpl", ""), "Mark each of its hooks with @hookimpl"),
        (hook("head", name="pool"), "'standard' has that name"),
        (
            "from farzoo.parts import hookimpl\n"
            "@hookimpl\ndef farzoo_recipes(): return {'mine': {'extends': 'fast', 'head': {'part': 'pol'}}}",
            "The recipe 'mine' cannot be used: Unknown head 'pol'. Did you mean 'pool'?",
        ),
    ],
)
def test_a_fault_outside_the_parts_fails_too(install, source, said):
    install("third", source)
    assert said in farzoo("plugin", "check", "third", code=1).stdout


def test_a_plugin_that_is_not_installed_is_a_mistake():
    assert "pip install" in farzoo("plugin", "check", "absent", code=2).stderr
