import cv2
import numpy as np
import pytest

from support import assert_refused, landscape, run
from uav_matcher import InputError
from uav_matcher.config import RuntimeSettings
from uav_matcher.features.hardnet import HardNet
from uav_matcher.training.dataset import PatchPairs

torch = pytest.importorskip("torch")
trainer = pytest.importorskip("uav_matcher.training.trainer")


@pytest.fixture(scope="module")
def imagery(tmp_path_factory):
    folder = tmp_path_factory.mktemp("imagery")
    for name, seed, date in (("x_a.png", 1, 0), ("x_b.png", 1, 1), ("single.JPG", 2, 0)):
        image = cv2.pyrDown(landscape(date, seed, (200, 200)).image)
        (folder / name).write_bytes(cv2.imencode(".png", image)[1].tobytes())
    return folder


def test_dates_are_grouped_and_partners_show_the_same_ground(imagery):
    pairs = PatchPairs(imagery)
    assert sorted(len(site.pyramids) for site in pairs.sites) == [1, 2]
    batch = pairs.draw(100, np.random.default_rng(0))
    likeness = np.corrcoef(batch.patches.reshape(200, -1))[:100, 100:]
    assert likeness.diagonal().mean() > likeness.mean() + 0.2
    assert batch.same_ground.diagonal().all()
    assert 100 < batch.same_ground.sum() < 1000


def test_the_same_ground_is_never_a_negative():
    twins = torch.eye(3)[[0, 0, 1, 0, 0, 1]]
    same_ground = torch.tensor([[1, 1, 0], [1, 1, 0], [0, 0, 1]], dtype=torch.bool)
    assert trainer.matching_loss(twins, same_ground) < 1e-3
    assert trainer.matching_loss(twins, torch.eye(3, dtype=torch.bool)) > 0.4


def test_training_learns_and_exports_a_model_that_runs(imagery, tmp_path):
    losses = trainer.train(imagery, tmp_path / "a.onnx", trainer.Recipe(60, 32, 0))
    assert np.mean(losses[-10:]) < 0.7 * np.mean(losses[:3])
    network = HardNet((tmp_path / "a.onnx").read_bytes(), "a", RuntimeSettings())
    assert network(np.ones((3, 32, 32), np.float32)).shape == (3, 128)
    assert [path.name for path in tmp_path.iterdir()] == ["a.onnx"]


def test_a_resumed_run_equals_an_unbroken_one(imagery, tmp_path, monkeypatch):
    recipe = trainer.Recipe(4, 16, 5)
    trainer.train(imagery, tmp_path / "whole.onnx", recipe)

    def interrupt(_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(trainer, "export_onnx", interrupt)
        trainer.train(imagery, tmp_path / "broken.onnx", recipe)
    with pytest.raises(InputError, match="another run"):
        trainer.train(imagery, tmp_path / "broken.onnx", trainer.Recipe(9, 16, 5))
    result = run(
        "train", imagery, "-o", tmp_path / "broken.onnx", "--steps=4", "--batch=16", "--seed=5"
    )
    assert result.exit_code == 0
    assert (tmp_path / "broken.onnx").read_bytes() == (tmp_path / "whole.onnx").read_bytes()


def test_a_folder_with_nothing_to_learn_is_named(tmp_path):
    cv2.imwrite(str(tmp_path / "flat.png"), np.zeros((200, 200), np.uint8))
    assert_refused(run("train", tmp_path, "-o", tmp_path / "a.onnx"), tmp_path, "texture")
    assert_refused(run("train", tmp_path / "absent", "-o", tmp_path / "a.onnx"), "no such folder")
