"""The training loop: seeded, and resumed from its checkpoint after an interruption."""

import ctypes
import math
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm, trange

from uav_matcher.errors import InputError
from uav_matcher.features.sessions import model_path
from uav_matcher.files import check_output, read_bytes, replacing
from uav_matcher.training.crops import CropPairs
from uav_matcher.training.dataset import PatchPairs, Variety
from uav_matcher.training.export import save_onnx
from uav_matcher.training.loss import LOSSES
from uav_matcher.training.network import HardNet
from uav_matcher.training.sites import Sites
from uav_matcher.training.validation import Accuracy, Validation
from uav_matcher.training.weights import from_onnx, read_tensors

_CHECKPOINT_STEPS, _VALIDATION_STEPS = 200, 2000
_HELD_OUT_SHARE = 0.05
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


@dataclass(frozen=True)
class Recipe:
    """None leaves the choice to the kind of network."""

    steps: int
    pairs_per_step: int | None = None
    seed: int = 0
    loss: str | None = None
    learning_rate: float = 3e-3
    architecture: str = "slim"
    # A model to fine-tune, as `descriptor.model` would name it. It brings its own architecture.
    start: str | None = None
    variety: Variety = field(default_factory=Variety)


@dataclass(frozen=True)
class Outcome:
    """Each step's loss, and the accuracy on unseen ground if there was any."""

    losses: list[float]
    before: Accuracy | None
    after: Accuracy | None

    def __str__(self) -> str:
        loss = f"The final loss is {np.mean(self.losses[-100:]):.3f}."
        if self.after is None:
            return f"{loss} Not validated: too little ground to hold out. Give --validation."
        return f"{loss} Right on unseen ground: {self.after}; before this run, {self.before}."


def train(imagery: Path, output: Path, recipe: Recipe, unseen: Path | None = None) -> Outcome:
    """Train on the images under `imagery`, and write an ONNX model.

    It is validated on the images under `unseen`, or else on a part of `imagery` that is held out.
    """
    run = Run(output, recipe, f"{imagery.resolve()}, {'whole' if unseen else 'split'}")
    if unseen is None:
        return run.finish(*Sites.read(imagery).split(_HELD_OUT_SHARE))
    inner, outer = sorted((imagery.resolve(), unseen.resolve()), reverse=True)
    if inner.is_relative_to(outer):
        raise InputError(f"{unseen}: shares images with {imagery}, so it is not unseen ground")
    validation_sites = Sites.read(unseen)
    return run.finish(Sites.read(imagery), validation_sites)


class Run:
    """A network and its optimiser, fresh or as the checkpoint beside `output` left them."""

    def __init__(self, output: Path, recipe: Recipe, data_name: str) -> None:
        check_output(output, ".onnx")
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        torch.manual_seed(recipe.seed)
        self._network = HardNet(recipe.architecture)
        if recipe.start is not None:
            self._network = from_onnx(model_path(recipe.start))
        pairs, loss = (1152, "quantised") if self._network.dense else (256, "hardest")
        self._pairs, self._loss = recipe.pairs_per_step or pairs, recipe.loss or loss
        self._output, self._recipe = output, recipe
        chosen = {"pairs_per_step": self._pairs, "loss": self._loss}
        self._identity = {"data": data_name, **asdict(recipe), **chosen}
        if recipe.start is not None:
            self._identity["start_crc32"] = zlib.crc32(read_bytes(model_path(recipe.start)))
        self._network.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._optimiser = torch.optim.AdamW(self._network.parameters(), weight_decay=0.05)
        self._losses: list[float] = []
        self._checkpoint = output.with_name(f"{output.name}.checkpoint")
        if self._checkpoint.exists():
            self._resume()

    def finish(self, sites: Sites, unseen: Sites | None) -> Outcome:
        _keep_freed_memory()
        kind = CropPairs if self._network.dense else PatchPairs
        pairs, steps = kind(sites, self._recipe.variety), self._recipe.steps
        validation = Validation(kind(unseen, Variety())) if unseen else None
        before = validation.measure(self._network) if validation else None
        done = len(self._losses)
        progress = trange(done, steps, initial=done, total=steps, desc="Training")
        for step in progress:
            self._losses.append(self._step(pairs, step))
            progress.set_postfix(loss=f"{np.mean(self._losses[-50:]):.3f}", refresh=False)
            if step % _CHECKPOINT_STEPS == 0:
                self._save()
            if validation and step and step % _VALIDATION_STEPS == 0:
                tqdm.write(f"Step {step}, unseen ground: {validation.measure(self._network)}")
        after = validation.measure(self._network) if validation else None
        save_onnx(self._network, self._output)
        self._checkpoint.unlink()
        return Outcome(self._losses, before, after)

    def _step(self, pairs: PatchPairs | CropPairs, step: int) -> float:
        # Seeding by step makes a resumed run equal an uninterrupted one.
        recipe, device = self._recipe, self._device
        rng = np.random.default_rng([recipe.seed, step])
        torch.manual_seed(rng.integers(2**31))
        batch = pairs.draw(self._pairs, rng)
        # Without native instructions bf16 is slower than float32.
        use_bf16 = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
        with torch.autocast(device.type, torch.bfloat16, enabled=use_bf16):
            descriptors = self._network(torch.from_numpy(batch.patches)[:, None].to(device))
        descriptors = descriptors[batch.rows]
        loss = LOSSES[self._loss](descriptors, torch.from_numpy(batch.same_ground).to(device))
        progress = (step + 0.5) / recipe.steps
        share = min(progress / 0.03, (1 + math.cos(math.pi * progress)) / 2)
        self._optimiser.param_groups[0]["lr"] = share * recipe.learning_rate
        self._optimiser.zero_grad()
        loss.backward()
        self._optimiser.step()
        # Before a checkpoint can keep the damage.
        if not all(values.isfinite().all() for values in self._network.parameters()):
            raise InputError(f"training diverged at step {step}; lower --learning-rate")
        return loss.item()

    def _save(self) -> None:
        state = {"network": self._network.state_dict(), "optimiser": self._optimiser.state_dict()}
        with replacing(self._checkpoint) as partial:
            torch.save({"run": self._identity, "losses": self._losses, **state}, partial)

    def _resume(self) -> None:
        try:
            saved = read_tensors(self._checkpoint)
        except InputError as error:
            raise InputError(f"{self._checkpoint}: damaged; delete it to start again") from error
        if saved["run"] != self._identity:
            raise InputError(
                f"{self._checkpoint}: is from another run, {saved['run']}; repeat or delete it"
            )
        self._network.load_state_dict(saved["network"])
        self._optimiser.load_state_dict(saved["optimiser"])
        self._losses = list(saved["losses"])


def _keep_freed_memory() -> None:
    """glibc returns large tensors to the system at every step, which costs a third of the time."""
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_MMAP_MAX, 0)
    mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
