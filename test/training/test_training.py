import numpy as np
import pytest

from support import assert_refused, grey, run, save
from uav_matcher import InputError
from uav_matcher.config import RuntimeSettings
from uav_matcher.features.dense import DenseHardNet
from uav_matcher.features.hardnet import HardNet
from uav_matcher.features.sessions import model_path

torch = pytest.importorskip("torch")
trainer = pytest.importorskip("uav_matcher.training.trainer")


@pytest.fixture(scope="module")
def imagery(tmp_path_factory):
    folder = tmp_path_factory.mktemp("imagery")
    for name, seed, date in (("x_a", 1, 0), ("x_b", 1, 1), ("y", 2, 0), ("z", 3, 0), ("w", 4, 0)):
        save(folder / f"{name}.png", grey(date, seed))
    return folder


def test_the_hardest_loss_as_worked_on_paper():
    # Anchors at 0° and 90°, positives at 0° and 60°. The hardest negative of both is 1 away.
    angles = torch.deg2rad(torch.tensor([0.0, 90, 0, 60]))
    loss = trainer.LOSSES["hardest"](torch.stack([angles.cos(), angles.sin()], 1), torch.eye(2) > 0)
    assert loss == pytest.approx(np.sin(np.radians(15)), abs=1e-3)


@pytest.mark.parametrize("loss", trainer.LOSSES.values())
def test_the_same_ground_is_never_a_negative(loss):
    twins = torch.eye(3)[[0, 0, 1, 0, 0, 1]].requires_grad_()
    same_ground = torch.tensor([[1, 1, 0], [1, 1, 0], [0, 0, 1]], dtype=torch.bool)
    assert loss(twins, same_ground) < 1e-3
    assert loss(twins, torch.eye(3, dtype=torch.bool)) > 0.4
    loss(twins, same_ground | True).backward()
    assert twins.grad.isfinite().all()


@pytest.mark.parametrize("loss", ["hardest", "softmax"])
def test_training_improves_on_unseen_ground_and_exports_a_model(imagery, tmp_path, loss):
    outcome = trainer.train(imagery, tmp_path / "a.onnx", trainer.Recipe(100, 64, loss=loss))
    assert outcome.after.as_code > outcome.before.as_code + 0.05
    network = HardNet((tmp_path / "a.onnx").read_bytes(), "a", RuntimeSettings())
    assert network(np.ones((3, 32, 32), np.float32)).shape == (3, 128)
    assert [path.name for path in tmp_path.iterdir()] == ["a.onnx"]


def test_fine_tuning_starts_where_the_shipped_model_stands(imagery, tmp_path):
    result = run("train", imagery, "-o", tmp_path / "a.onnx", "--from=slim", "--steps=3")
    assert "unseen ground" in result.output
    patches = grey()[:384, :32].reshape(-1, 32, 32)
    tuned, shipped = (
        HardNet(path.read_bytes(), "", RuntimeSettings())(patches)
        for path in (tmp_path / "a.onnx", model_path("slim"))
    )
    assert 0.95 < (tuned * shipped).sum(axis=1).mean() < 0.99999


def test_the_dense_network_trains_and_fine_tunes(imagery, tmp_path):
    outcome = trainer.train(
        imagery, tmp_path / "a.onnx", trainer.Recipe(40, 384, architecture="dense")
    )
    assert outcome.after.as_code > outcome.before.as_code + 0.03
    assert (
        run("train", imagery, "-o", tmp_path / "b.onnx", "--from=dense", "--steps=2").exit_code == 0
    )
    tuned, shipped = (
        DenseHardNet(path.read_bytes(), "", RuntimeSettings(int8=False))(grey())
        for path in (tmp_path / "b.onnx", model_path("dense"))
    )
    assert 0 < np.unpackbits(tuned ^ shipped).mean() < 0.1


def test_a_resumed_run_equals_an_unbroken_one(imagery, tmp_path, monkeypatch):
    recipe = trainer.Recipe(4, 16, 5)
    trainer.train(imagery, tmp_path / "whole.onnx", recipe)

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(trainer, "save_onnx", interrupt)
        trainer.train(imagery, tmp_path / "broken.onnx", recipe)
    with pytest.raises(InputError, match="another run"):
        trainer.train(imagery, tmp_path / "broken.onnx", trainer.Recipe(9, 16, 5))
    result = run(
        "train", imagery, "-o", tmp_path / "broken.onnx", "--steps=4", "--batch=16", "--seed=5"
    )
    assert result.exit_code == 0
    assert (tmp_path / "broken.onnx").read_bytes() == (tmp_path / "whole.onnx").read_bytes()


def test_one_image_trains_and_says_that_it_was_not_validated(tmp_path):
    save(tmp_path / "only.png", grey())
    options = ("--steps=2", "--batch=8", "--architecture=full", "--no-multi-scale")
    assert "Not validated" in run("train", tmp_path, "-o", tmp_path / "a.onnx", *options).output
    assert (tmp_path / "a.onnx").stat().st_size > 4 * 1_334_560


def test_mistakes_are_named(imagery, tmp_path):
    def refused(folder, *options, words):
        assert_refused(run("train", folder, "-o", tmp_path / "a.onnx", *options), words)

    flat = save(tmp_path / "flat.png", np.zeros((200, 200)))
    refused(tmp_path, words="texture")
    refused(tmp_path / "absent", words="no such folder")
    refused(imagery, "--validation", imagery.parent, words="not unseen")
    refused(imagery, "--from", flat, words="not an ONNX model")
    refused(imagery, "--from=slim", "--architecture=full", words="--architecture")
    refused(imagery, "--learning-rate=nan", words="--learning-rate")
    refused(imagery, "-o", flat, words="not replaced")
    (tmp_path / "a.onnx.checkpoint").write_text("cut short")
    refused(imagery, words="delete it")
