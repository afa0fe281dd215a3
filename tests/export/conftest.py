import pytest

import farzoo
from tiny import shrunk


@pytest.fixture(scope="session")
def trained(defects, tmp_path_factory):
    """A FAR-Net that has learnt its task, so that a wrong export shows."""
    settings = shrunk("jujube-farnet", **{"stages.all.epochs": 12, "training.backbone_depth": 1})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FARZOO_CACHE", str(tmp_path_factory.mktemp("cache")))
        out = tmp_path_factory.mktemp("trained") / "run"
        return farzoo.train("jujube-farnet", defects, out=out, settings=settings, device="cpu")


@pytest.fixture(scope="session")
def exported(trained):
    """Beside its run."""
    file = trained.folder.parent / "float.onnx"
    farzoo.export(trained, out=file)
    return file
