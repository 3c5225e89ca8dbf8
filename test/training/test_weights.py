import numpy as np
import pytest

from support import assert_refused, grey, run
from uav_matcher.config import RuntimeSettings
from uav_matcher.features.hardnet import HardNet
from uav_matcher.features.sessions import model_path

torch = pytest.importorskip("torch")
weights = pytest.importorskip("uav_matcher.training.weights")

PATCHES = grey()[:384, :32].reshape(-1, 32, 32).copy()


def described_by(network):
    with torch.no_grad():
        return network.eval()(torch.from_numpy(PATCHES)[:, None]).numpy()


def described_by_file(path):
    return HardNet(path.read_bytes(), "", RuntimeSettings(int8=False))(PATCHES)


@pytest.mark.parametrize("form", ["public", "bare", "parallel"])
def test_an_imported_checkpoint_equals_kornias_hardnet(tmp_path, form):
    torch.manual_seed(0)
    theirs = pytest.importorskip("kornia.feature").HardNet(pretrained=False).train()
    with torch.no_grad():
        for _ in range(25):
            theirs(torch.from_numpy(PATCHES)[:, None])
    # The public files predate torch's zip format and its count of batches.
    state = {k: v for k, v in theirs.state_dict().items() if "num_batches" not in k}
    saved = {
        "public": {"epoch": 9, "state_dict": state},
        "bare": theirs.state_dict(),
        "parallel": {"state_dict": {f"module.{k}": v for k, v in state.items()}},
    }
    torch.save(saved[form], tmp_path / "net.pth", _use_new_zipfile_serialization=form != "public")
    assert run("import-model", tmp_path / "net.pth", "-o", tmp_path / "net.onnx").exit_code == 0
    expected = described_by(theirs)
    assert np.abs(expected[0] - expected[1]).max() > 0.1
    np.testing.assert_allclose(described_by_file(tmp_path / "net.onnx"), expected, atol=1e-4)


@pytest.mark.parametrize(("name", "count"), [("slim", 400_672), ("full", 1_334_560)])
def test_a_shipped_model_unfolds_into_the_same_network(name, count):
    network = weights.from_onnx(model_path(name))
    assert sum(values.numel() for values in network.parameters()) == count
    np.testing.assert_allclose(
        described_by(network), described_by_file(model_path(name)), atol=1e-4
    )


def test_other_files_are_refused_and_no_code_in_them_runs(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    path, state = tmp_path / "net.pth", weights.HardNet("full").state_dict()
    for saved, words in (
        ({"state_dict": Trap()}, "plain weights"),
        ([1, 2], "no state_dict"),
        (weights.HardNet("slim").state_dict(), "not the published HardNet"),
        ({**state, "features.0.weight": state["features.0.weight"] / 0}, "not finite"),
    ):
        torch.save(saved, path)
        assert_refused(run("import-model", path, "-o", tmp_path / "net.onnx"), path, words)
    assert not (tmp_path / "sprung").exists()

    torch.save(state, path)
    assert_refused(run("import-model", path, "-o", path), "not replaced")
    path.write_bytes(path.read_bytes()[:5000])
    assert_refused(run("import-model", path, "-o", tmp_path / "net.onnx"), path, "damaged")
    assert [file.name for file in tmp_path.iterdir()] == ["net.pth"]
