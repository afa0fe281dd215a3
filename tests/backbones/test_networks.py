import pytest
import timm
import torch
import torchvision
from safetensors.torch import save_file

from farzoo import FarzooError
from farzoo.parts import Context, build_part

CONTEXT = Context("single-label", ("a", "b"), (1, 1))


def build(size=(96, 128), **slot):
    return build_part(
        "backbone", {"part": "timm", "pretrained": False, **slot}, ((3, *size),), CONTEXT
    ).eval()


def images(size=(96, 128)):
    return torch.randint(256, (2, 3, *size), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize(
    "name",
    [
        "inception_v3",
        "legacy_xception",
        "hrnet_w18_small",
        "test_resnet",
        "test_efficientnet",
        "test_convnext",
        "test_vit",
        "test_mambaout",
        "swin_tiny_patch4_window7_224",
        "eva02_tiny_patch14_224",
    ],
)
@torch.no_grad()
def test_any_network_gives_maps_and_is_the_same_when_cut(name):
    backbone = build(name=name)
    (maps,) = backbone(images())
    assert (maps.shape[1:],) == backbone.output
    assert maps.shape[1] > maps.shape[3] >= maps.shape[2], "channels first, and no taller than wide"
    blocks = len(backbone.blocks())
    for remaining in {1, blocks // 2, blocks} - {0} if blocks else ():
        (cut,) = backbone.rest(backbone.front(images(), remaining), remaining)
        assert torch.equal(cut, maps)


def test_inception_can_be_cut_between_all_its_blocks_and_has_no_auxiliary_output():
    backbone = build(name="inception_v3").train()
    assert len(backbone.blocks()) == 16
    assert [type(maps) for maps in backbone(images())] == [torch.Tensor]
    assert not any("Aux" in name for name in backbone.state_dict())


@pytest.mark.parametrize("name", ["inception_v3", "test_resnet", "test_vit", "vgg11", "test_convnext"])
@torch.no_grad()
def test_keeping_the_first_blocks_gives_what_they_gave_in_the_whole(name):
    torch.manual_seed(0)
    whole = build(name=name)
    torch.manual_seed(0)
    kept = build(name=name, keep=0.6)
    dropped = len(whole.blocks()) - len(kept.blocks())
    assert dropped > 0
    assert len(kept.state_dict()) < len(whole.state_dict())
    assert torch.equal(kept(images())[0], whole.as_maps(whole.front(images(), dropped)[0])[0])
    assert torch.equal(kept(images())[0], kept.rest(kept.front(images(), 1), 1)[0])


def test_dense_layers_that_never_run_are_dropped():
    assert sum(weight.numel() for weight in build(name="vgg11").parameters()) < 10**7


@torch.no_grad()
def test_a_transformer_sees_the_pixels_past_its_last_whole_patch():
    backbone, plain = build(size=(44, 44), name="test_vit"), images((44, 44))
    marked = plain.clone()
    marked[..., -3:] = 0
    assert not torch.allclose(backbone(plain)[0], backbone(marked)[0], atol=1e-3)


def test_images_too_small_for_the_network_are_enlarged():
    assert build(size=(32, 32), name="inception_v3")(images((32, 32)))[0].shape[1] == 2048


@pytest.mark.parametrize("name", ["legacy_xception", "hrnet_w18_small", "test_vit", "alexnet"])
def test_weights_from_a_local_file(name, tmp_path):
    network = torchvision.models.alexnet() if name == "alexnet" else timm.create_model(name)
    save_file(network.state_dict(), tmp_path / "weights.safetensors")
    slot = {"part": "alexnet"} if name == "alexnet" else {"name": name}
    backbone = build(weights=tmp_path / "weights.safetensors", **slot)
    key, weight = next((key, weight) for key, weight in network.state_dict().items() if weight.ndim == 4)
    assert torch.equal(backbone.network.state_dict()[key], weight)


def test_a_failed_download_names_the_weights_and_both_ways_out(monkeypatch):
    def offline(*args, **keywords):
        raise ConnectionError("no route")

    monkeypatch.setattr("timm.models._builder.load_state_dict_from_hf", offline)
    with pytest.raises(FarzooError, match=r"(?s)resnet18.*no route.*backbone\.weights.*pretrained=false"):
        build(name="resnet18", pretrained=True)


def test_weights_of_another_network_are_refused(tmp_path):
    save_file(timm.create_model("test_vit").state_dict(), tmp_path / "other.safetensors")
    with pytest.raises(FarzooError, match=r"other\.safetensors"):
        build(name="test_resnet", weights=tmp_path / "other.safetensors")


@pytest.mark.parametrize(
    ("name", "message"),
    [("resnet81", "resnet18"), ("resnet18.nope", "a1_in1k"), ("hf-hub:timm/resnet18", "no model")],
)
def test_unknown_names(name, message):
    with pytest.raises(FarzooError, match=message):
        build(name=name)


@pytest.mark.parametrize("name", ["test_resnet", "test_vit", "test_convnext"])
@torch.no_grad()
def test_earlier_blocks_are_read_alike_wherever_the_network_is_cut(name):
    torch.manual_seed(0)
    (last,) = build(name=name)(images())
    torch.manual_seed(0)
    backbone = build(name=name, read=[0.4, 0.6], class_token=True)
    maps = backbone(images())
    assert len(maps) == (6 if name == "test_vit" else 3)
    assert torch.equal(maps[-1], last)
    assert all(one.shape[2] < 2 * last.shape[2] for one in maps)
    for remaining in range(1, len(backbone.blocks()) + 1):
        torch.testing.assert_close(backbone.rest(backbone.front(images(), remaining), remaining), maps)
