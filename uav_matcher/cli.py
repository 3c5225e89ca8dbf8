"""The `uav-matcher` command: arguments only. Heavy imports stay inside the commands."""

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from uav_matcher.errors import InputError

if TYPE_CHECKING:
    from uav_matcher.config import Settings

_PATH = click.Path(path_type=Path)


class _Number(click.FloatRange):
    """NaN slips through a plain range."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(number := super().convert(value, param, ctx)):
            self.fail("nan is not a number", param, ctx)
        return number


class _Ramp(_Number):
    """One number, or START:END."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        ends = [_Number.convert(self, end, param, ctx) for end in str(value).split(":", 1)]
        return ends[0], ends[-1]


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise click.ClickException(str(error)) from error
        except BrokenPipeError:
            raise
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
            raise click.ClickException(cause) from error


def _load_settings(_context: click.Context, _option: click.Parameter, path: Path) -> "Settings":
    from uav_matcher.config import Settings

    return Settings.load(path) if path else Settings()


def _output(description: str, **options: Any) -> Callable[[Any], Any]:
    return click.option("-o", "--output", type=_PATH, help=description, **options)


_config = click.option(
    "--config", "settings", type=_PATH, callback=_load_settings, help="A YAML file of settings."
)


@click.group(cls=_Commands, context_settings={"show_default": True})
@click.version_option(package_name="uav_matcher")
def main() -> None:
    """Locate a drone without GNSS by matching its camera against a map."""
    logging.basicConfig(format="%(message)s")
    # GDAL's complaints come back as one exception; its log would repeat them.
    logging.getLogger("rasterio").setLevel(logging.CRITICAL)


@main.command()
@_output("The folder for the results.", default="demo-output")
def demo(output: Path) -> None:
    """Map a synthetic landscape, and locate a flight over it."""
    from uav_matcher.demo import run_demo

    click.echo("This scene is synthetic: it shows that the software works, not how well.")
    click.echo(run_demo(output))
    click.echo(f"Wrote {output / 'fixes.csv'} and {output / 'track.png'}")


@main.command("build-map")
@click.argument("images", metavar="IMAGE...", type=_PATH, nargs=-1, required=True)
@_output("The map to write, such as site.uavmap.", required=True)
@click.option("--dem", type=_PATH, help="A terrain model. Without one the ground counts as flat.")
@_config
def build_map(images: tuple[Path], output: Path, dem: Path | None, settings: "Settings") -> None:
    """Turn georeferenced imagery into a map."""
    from uav_matcher.maps import builder, summary

    builder.build_map(images, output, settings, dem)
    click.echo(summary.summarise(output))


@main.command()
@click.argument("map_path", metavar="MAP", type=_PATH)
def info(map_path: Path) -> None:
    """Check a map, and show what it holds."""
    from uav_matcher.maps.summary import summarise

    click.echo(summarise(map_path))


@main.command()
@click.argument("map_path", metavar="MAP", type=_PATH)
@click.argument("flight", type=_PATH)
@_output("The folder for the results.", required=True)
@click.option("--camera", type=_PATH, help="A ROS calibration.  [default: camera.yaml by FLIGHT]")
@_config
@click.option("--independent", is_flag=True, help="Treat each frame alone.")
@click.option(
    "--right-within",
    metavar="METRES",
    type=_Number(0, min_open=True),
    default=25.0,
    help="How near the ground truth a fix must be to count as right.",
)
def locate(
    map_path: Path,
    flight: Path,
    output: Path,
    camera: Path | None,
    settings: "Settings",
    independent: bool,
    right_within: float,
) -> None:
    """Locate every frame of a flight listing on a map."""
    from uav_matcher.flights.report import save_run
    from uav_matcher.flights.run import locate_flight
    from uav_matcher.flights.score import Score
    from uav_matcher.localize.localizer import Localizer

    localizer = Localizer(map_path, settings)
    output.mkdir(parents=True, exist_ok=True)
    results = locate_flight(localizer, flight, camera, independent)
    save_run(output, localizer, results, right_within)
    click.echo(Score.of(results, right_within))
    click.echo(f"Ran on {localizer.provider}; wrote {output / 'fixes.csv'}")


@main.command()
@click.argument("imagery", metavar="IMAGE", type=_PATH)
@_output("A new folder for the flight.", required=True)
@click.option("--dem", type=_PATH, help="A terrain model. Without one the ground is flat.")
@click.option("--other-date", type=_PATH, help="Imagery for the camera to see in IMAGE's place.")
@click.option("--route", type=_PATH, help="A GeoJSON line.  [default: a figure of eight]")
@click.option("--camera", type=_PATH, help="A ROS calibration.  [default: 640×480, 75° across]")
@click.option("--frames", type=click.IntRange(1, 100_000), default=60, help="Evenly spaced.")
@click.option("--speed", "speed_m_s", type=_Number(0.1, 1000), default=15.0, help="In m/s.")
@click.option(
    "--height",
    "height_m",
    type=_Ramp(1, 20_000),
    default="100",
    metavar="M[:M]",
    help="Above the ground, or from:to.",
)
@click.option(
    "--pitch",
    "pitch_deg",
    type=_Ramp(-80, 80),
    default="0",
    metavar="DEG[:DEG]",
    help="Ahead of straight down, or from:to.",
)
@click.option(
    "--wobble", "wobble_deg", type=_Number(0, 20), default=3.0, help="Of pitch and roll (1σ)."
)
@click.option(
    "--blur", "blur_px", type=_Number(0, 200), default=0.0, help="Motion blur, in pixels."
)
@click.option(
    "--light", type=_Number(0, 4), default=1.0, help="Shadows, haze and noise; 0 for none."
)
@click.option(
    "--height-noise", type=_Number(0, 0.4), default=0.1, help="Of the log, as a share (1σ)."
)
@click.option(
    "--yaw-noise", "yaw_noise_deg", type=_Number(0, 360), default=5.0, help="Of the log (1σ)."
)
@click.option(
    "--tilt-noise", "tilt_noise_deg", type=_Number(0, 10), default=2.0, help="Of the log (1σ)."
)
@click.option(
    "--prior-radius", "prior_radius_m", type=_Number(0, 1e5), default=100.0, help="In aided.csv."
)
@click.option(
    "--unlogged",
    type=click.Choice(["agl_m", "yaw_deg", "pitch_deg", "roll_deg"], case_sensitive=False),
    multiple=True,
    help="A column that the aircraft does not log. Repeatable.",
)
@click.option("--seed", type=click.IntRange(0, 2**32), default=0, help="Seeds every random choice.")
def simulate(
    imagery: Path,
    output: Path,
    dem: Path | None,
    other_date: Path | None,
    route: Path | None,
    camera: Path | None,
    **flight: Any,
) -> None:
    """Render a flight with known poses over a GeoTIFF, to rehearse a route."""
    from uav_matcher.camera import Camera
    from uav_matcher.flights.simulate import DEFAULT_CAMERA, Scene, Simulation, simulate_flight

    lens = Camera.load(camera) if camera else DEFAULT_CAMERA
    simulate_flight(Scene(imagery, dem, other_date, route), output, Simulation(**flight), lens)
    click.echo(f"Wrote {output / 'aided.csv'}, cold.csv and bare.csv, for `locate`")


@main.command()
@click.argument("image_a", type=_PATH)
@click.argument("image_b", type=_PATH)
@_output("The folder for the results.", required=True)
@_config
def match(image_a: Path, image_b: Path, output: Path, settings: "Settings") -> None:
    """Match two images of the same ground, and draw the result."""
    from uav_matcher.calibration.match import match_images
    from uav_matcher.calibration.match_report import save_matches
    from uav_matcher.features.extractor import Extractor
    from uav_matcher.files import read_grey

    images = read_grey(image_a), read_grey(image_b)
    matches = match_images(*images, Extractor.load(settings))
    save_matches(output, *images, matches)
    click.echo(f"{matches}\nWrote {output / 'matches.csv'} and {output / 'matches.png'}")


_METHODS = ("sift", "upright", "dog", "rot", "dog-rot")


@main.command()
@click.argument("data", type=_PATH)
@_output("The folder for the results.", default="evaluation")
@_config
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
    type=_Number(0.25, 16),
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
    from uav_matcher.calibration import evaluate, methods, pairs, report

    found, chosen = pairs.find_pairs(data), methods.make_methods(names, models, supports, settings)
    output.mkdir(parents=True, exist_ok=True)
    evaluation = evaluate.evaluate(found, chosen, keypoints, swept_pairs)
    written = report.save_evaluation(output, evaluation)
    click.echo(report.table(evaluation))
    click.echo(f"Pairs scored: {len(found)}. Wrote {' and '.join(map(str, written))}")


@main.command()
@click.argument("data", metavar="DATA...", type=_PATH, nargs=-1, required=True)
@_output("The profile to write, such as profile.yaml.", required=True)
@_config
@click.option("--camera", type=_PATH, help="For a flight.  [default: camera.yaml by the listing]")
@click.option("--dem", type=_PATH, help="For a flight: its map's terrain model.")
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
    type=_Number(0, min_open=True),
    help="Also choose n and the pooling, to describe a frame in this time on this machine.",
)
@click.option("--pairs", type=click.IntRange(4, 1000), default=72, help="The most pairs to use.")
@click.option("--keypoints", type=click.IntRange(50, 5000), default=1000, help="Per image.")
@click.option("--swarm-size", "size", type=click.IntRange(2, 1000), default=12, help="Particles.")
@click.option("--c1", type=_Number(0, 10), default=2.0, help="The pull to a particle's own best.")
@click.option("--c2", type=_Number(0, 10), default=2.0, help="The pull to the swarm's best.")
@click.option("--generations", type=click.IntRange(1, 10_000), default=50, help="At most.")
@click.option("--stop-when-ahead", is_flag=True, help="Stop on beating λ = 1/6 to 3, as published.")
@click.option("--seed", type=click.IntRange(0, 2**32), default=0, help="Seeds every random choice.")
def calibrate(
    data: tuple[Path],
    output: Path,
    settings: "Settings",
    camera: Path | None,
    dem: Path | None,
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
    from uav_matcher.calibration import calibrate, profile, profile_report, sources
    from uav_matcher.calibration.swarm import SwarmSettings

    profile.check_profile_output(output)
    goal = calibrate.Goal(scales, pooling, budget_ms, SwarmSettings(**swarm))
    result = calibrate.calibrate(sources.Data(data, camera, dem, pairs, keypoints), settings, goal)
    profile.save_profile(output, result)
    click.echo("\n".join(profile.verdict(result)))
    click.echo(f"Wrote {output} and {profile_report.save_report(output, result)}")


@main.command()
@click.argument("imagery", type=_PATH)
@_output("The ONNX model to write.", required=True)
@click.option("--steps", type=click.IntRange(1), default=16_000, help="Optimiser steps.")
@click.option("--batch", type=click.IntRange(8, 4096), default=256, help="Patch pairs a step.")
@click.option("--seed", type=click.IntRange(0, 2**32), default=0, help="Seeds every random choice.")
@click.option(
    "--architecture",
    type=click.Choice(["slim", "full"]),
    help="full is the published HardNet, at five times the work.  [default: slim]",
)
@click.option("--from", "start", metavar="MODEL", help="Fine-tune slim, full or an ONNX file.")
@click.option(
    "--loss",
    type=click.Choice(["hardest", "softmax"]),
    default="hardest",
    help="HardNet's hardest-in-batch margin, or a softmax over the batch.",
)
@click.option(
    "--learning-rate",
    type=click.FloatRange(0, 1, min_open=True),
    help="At its peak.  [default: 0.003, or 0.0003 with --from]",
)
@click.option("--multi-scale/--no-multi-scale", default=True, help="Vary the patches' size.")
@click.option("--multi-rotation/--no-multi-rotation", default=True, help="Vary their angle.")
@click.option("--conditions/--no-conditions", default=True, help="Vary tilt, light and optics.")
@click.option(
    "--validation", type=_PATH, help="Imagery of other ground.  [default: hold out 5 % of IMAGERY]"
)
def train(
    imagery: Path,
    output: Path,
    steps: int,
    batch: int,
    seed: int,
    architecture: str | None,
    start: str | None,
    loss: str,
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


@main.command("import-model")
@click.argument("checkpoint", type=_PATH)
@_output("The ONNX model to write.", required=True)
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
