"""The commands that try, calibrate and train the descriptor."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from uav_matcher.cli.options import (
    PATH,
    Number,
    config_option,
    dem_option,
    input_option,
    output_option,
)
from uav_matcher.errors import InputError

if TYPE_CHECKING:
    from uav_matcher.config import Settings


@click.command()
@click.argument("image_a", type=PATH)
@click.argument("image_b", type=PATH)
@output_option("The folder for the results.", required=True)
@config_option
def match(image_a: Path, image_b: Path, output: Path, settings: "Settings") -> None:
    """Match two images of the same ground, and draw the result."""
    from uav_matcher.descriptors.match.match import match_images
    from uav_matcher.descriptors.match.report import save_matches
    from uav_matcher.features.extractor import Extractor
    from uav_matcher.files import read_grey

    images = read_grey(image_a), read_grey(image_b)
    matches = match_images(*images, Extractor.load(settings))
    save_matches(output, *images, matches)
    click.echo(f"{matches}\nWrote {output / 'matches.csv'} and {output / 'matches.png'}")


_METHODS = ("sift", "upright", "dog", "rot", "dog-rot")


@click.command()
@click.argument("data", type=PATH)
@output_option("The folder for the results.", default="evaluation")
@config_option
@click.option(
    "--method",
    "names",
    type=click.Choice(_METHODS),
    multiple=True,
    default=_METHODS,
    help="SIFT, or HardNet with patches sized (dog) or turned (rot) by the keypoint. Repeatable.",
)
@click.option(
    "--model", "models", multiple=True, help="slim, full or an ONNX file, to compare. Repeatable."
)
@click.option(
    "--sift-support",
    "supports",
    type=Number(0.25, 16),
    multiple=True,
    default=[1.0],
    help="SIFT's region, in multiples of its own. Repeatable.",
)
@click.option("--keypoints", type=click.IntRange(10, 10_000), default=1000, help="Per image.")
@click.option(
    "--swept-pairs",
    type=click.IntRange(0),
    default=8,
    help="How many pairs to turn, shrink and blur as well.",
)
def evaluate(
    data: Path,
    output: Path,
    settings: "Settings",
    names: tuple[str],
    models: tuple[str],
    supports: tuple[float],
    keypoints: int,
    swept_pairs: int,
) -> None:
    """Score descriptors on Oxford, HPatches or co-registered image pairs."""
    from uav_matcher.descriptors import pairs
    from uav_matcher.descriptors.evaluate import evaluate, methods, report

    found, chosen = pairs.find_pairs(data), methods.make_methods(names, models, supports, settings)
    output.mkdir(parents=True, exist_ok=True)
    evaluation = evaluate.evaluate(found, chosen, keypoints, swept_pairs)
    written = report.save_evaluation(output, evaluation)
    click.echo(report.table(evaluation))
    click.echo(f"Pairs scored: {len(found)}. Wrote {' and '.join(map(str, written))}")


@click.command()
@click.argument("data", metavar="DATA...", type=PATH, nargs=-1, required=True)
@output_option("The profile to write, such as profile.yaml.", required=True)
@config_option
@input_option("--camera", help="For a flight.  [default: camera.yaml by the listing]")
@dem_option
@click.option(
    "--scales", type=click.IntRange(1, 20), help="n, the scales in the range.  [default: as set]"
)
@click.option(
    "--pooling",
    type=click.Choice(["mean", "weighted", "asv_1s", "asv_1m"], case_sensitive=False),
    help="How the scales' descriptors become one.  [default: as set]",
)
@click.option(
    "--budget-ms",
    type=Number(0, min_open=True),
    help="Also choose n and the pooling, to describe a frame in this time on this machine.",
)
@click.option("--pairs", type=click.IntRange(4, 1000), default=72, help="The most pairs to use.")
@click.option("--keypoints", type=click.IntRange(50, 5000), default=1000, help="Per image.")
@click.option("--swarm-size", "size", type=click.IntRange(2, 1000), default=12, help="Particles.")
@click.option("--c1", type=Number(0, 10), default=2.0, help="The pull to a particle's own best.")
@click.option("--c2", type=Number(0, 10), default=2.0, help="The pull to the swarm's best.")
@click.option("--generations", type=click.IntRange(1, 10_000), default=50, help="At most.")
@click.option("--stop-when-ahead", is_flag=True, help="Stop on beating λ = 1/6 to 3, as published.")
@click.option("--seed", type=click.IntRange(0, 2**32), default=0, help="Seeds every random choice.")
def calibrate(
    data: tuple[Path],
    output: Path,
    settings: "Settings",
    camera: Path | None,
    dem: tuple[Path, ...],
    scales: int | None,
    pooling: str | None,
    budget_ms: float | None,
    pairs: int,
    keypoints: int,
    **swarm: Any,
) -> None:
    """Fit the descriptor's scale range to a camera and a landscape (PSO-ASV).

    DATA is image pairs, or imagery alone, or a map's imagery and a flight listing.
    """
    from uav_matcher.descriptors.calibrate import calibrate, profile, profile_report, sources
    from uav_matcher.descriptors.calibrate.swarm import SwarmSettings

    profile.check_profile_output(output)
    goal = calibrate.Goal(scales, pooling, budget_ms, SwarmSettings(**swarm))
    result = calibrate.calibrate(sources.Data(data, camera, dem, pairs, keypoints), settings, goal)
    profile.save_profile(output, result)
    click.echo("\n".join(profile.verdict(result)))
    click.echo(f"Wrote {output} and {profile_report.save_report(output, result)}")


@click.command()
@click.argument("imagery", type=PATH)
@output_option("The ONNX model to write.", required=True)
@click.option("--steps", type=click.IntRange(1), default=16_000, help="Optimiser steps.")
@click.option(
    "--batch", type=click.IntRange(8, 4096), help="Pairs a step.  [default: 256, or 1152 for dense]"
)
@click.option("--seed", type=click.IntRange(0, 2**32), default=0, help="Seeds every random choice.")
@click.option(
    "--architecture",
    type=click.Choice(["slim", "full", "dense"]),
    help="slim and the published full describe patches, and dense whole images.  [default: slim]",
)
@click.option(
    "--from", "start", metavar="MODEL", help="Fine-tune slim, full, dense or an ONNX file."
)
@click.option(
    "--loss",
    type=click.Choice(["hardest", "softmax", "quantised"]),
    help="HardNet's hardest-in-batch margin, or a softmax over the batch's descriptors or codes.  "
    "[default: hardest, or quantised for dense]",
)
@click.option(
    "--learning-rate",
    type=click.FloatRange(0, 1, min_open=True),
    help="At its peak.  [default: 0.003, or 0.0003 with --from]",
)
@click.option("--multi-scale/--no-multi-scale", default=True, help="Vary the patches' size.")
@click.option("--multi-rotation/--no-multi-rotation", default=True, help="Vary their angle.")
@click.option("--conditions/--no-conditions", default=True, help="Vary tilt, light and optics.")
@input_option("--validation", help="Imagery of other ground.  [default: hold out 5 % of IMAGERY]")
def train(
    imagery: Path,
    output: Path,
    steps: int,
    batch: int | None,
    seed: int,
    architecture: str | None,
    start: str | None,
    loss: str | None,
    learning_rate: float | None,
    validation: Path | None,
    **variety: bool,
) -> None:
    """Train HardNet on a folder of aerial images. Run it again to resume."""
    if architecture and start is not None:
        raise InputError("--from keeps its model's architecture; leave out --architecture")
    with _training_extra():
        from uav_matcher.training import dataset, trainer

    rate = learning_rate or (3e-3 if start is None else 3e-4)
    recipe = trainer.Recipe(
        steps, batch, seed, loss, rate, architecture or "slim", start, dataset.Variety(**variety)
    )
    click.echo(trainer.train(imagery, output, recipe, validation))
    click.echo(f"Wrote {output}")


@click.command("import-model")
@click.argument("checkpoint", type=PATH)
@output_option("The ONNX model to write.", required=True)
def import_model(checkpoint: Path, output: Path) -> None:
    """Convert a public HardNet checkpoint (.pth) to ONNX."""
    with _training_extra():
        from uav_matcher.training import export, weights

    export.save_onnx(weights.from_checkpoint(checkpoint), output)
    click.echo(f"Wrote {output}")


@contextmanager
def _training_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(f"this needs {error.name}: run `pip install '.[train]'`") from error
