"""The training loop: seeded, and resumed from its checkpoint after an interruption."""

import math
import pickle
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from tqdm import trange

from uav_matcher.errors import InputError
from uav_matcher.files import replacing
from uav_matcher.training.dataset import PatchPairs
from uav_matcher.training.export import export_onnx
from uav_matcher.training.loss import matching_loss
from uav_matcher.training.network import HardNet

_PEAK_LEARNING_RATE = 3e-3
_CHECKPOINT_STEPS = 200


@dataclass(frozen=True)
class Recipe:
    steps: int
    pairs_per_step: int
    seed: int


def train(imagery: Path, output: Path, recipe: Recipe) -> list[float]:
    """Train on the images under `imagery`, write an ONNX model, and return each step's loss."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.manual_seed(recipe.seed)
    network = HardNet().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    checkpoint = output.with_name(f"{output.name}.checkpoint")
    run = {"imagery": str(imagery.resolve()), **asdict(recipe)}
    losses = _resume(checkpoint, run, network, optimiser) if checkpoint.exists() else []
    pairs = PatchPairs(imagery)
    # Without native instructions bf16 is slower than float32.
    use_bf16 = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()

    done = len(losses)
    progress = trange(done, recipe.steps, initial=done, total=recipe.steps, desc="Training")
    for step in progress:
        # Seeding by step makes a resumed run equal an uninterrupted one.
        rng = np.random.default_rng([recipe.seed, step])
        torch.manual_seed(rng.integers(2**31))
        batch = pairs.draw(recipe.pairs_per_step, rng)
        with torch.autocast(device.type, torch.bfloat16, enabled=use_bf16):
            descriptors = network(torch.from_numpy(batch.patches)[:, None].to(device))
        loss = matching_loss(descriptors, torch.from_numpy(batch.same_ground).to(device))
        optimiser.param_groups[0]["lr"] = _learning_rate((step + 0.5) / recipe.steps)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
        progress.set_postfix(loss=f"{np.mean(losses[-50:]):.3f}", refresh=False)
        if step % _CHECKPOINT_STEPS == 0:
            state = {"network": network.state_dict(), "optimiser": optimiser.state_dict()}
            with replacing(checkpoint) as partial:
                torch.save({"run": run, "losses": losses, **state}, partial)

    with replacing(output) as partial:
        partial.write_bytes(export_onnx(network))
    checkpoint.unlink()
    return losses


def _learning_rate(progress: float) -> float:
    return _PEAK_LEARNING_RATE * min(progress / 0.03, (1 + math.cos(math.pi * progress)) / 2)


def _resume(
    checkpoint: Path, run: dict[str, object], network: HardNet, optimiser: torch.optim.Optimizer
) -> list[float]:
    try:
        saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
    except (RuntimeError, EOFError, pickle.UnpicklingError) as error:
        raise InputError(f"{checkpoint}: damaged; delete it to start again") from error
    if saved["run"] != run:
        raise InputError(f"{checkpoint}: is from another run, {saved['run']}; repeat or delete it")
    network.load_state_dict(saved["network"])
    optimiser.load_state_dict(saved["optimiser"])
    return list(saved["losses"])
