"""The `uav-matcher` command: arguments only. Heavy imports stay inside the commands."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from uav_matcher.errors import InputError

if TYPE_CHECKING:
    from uav_matcher.config import Settings

_PATH = click.Path(path_type=Path)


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
@click.option(
    "--independent",
    is_flag=True,
    expose_value=False,
    help="Treat each frame alone. There is no tracker yet, so this is also the default.",
)
@click.option(
    "--right-within",
    metavar="METRES",
    type=click.FloatRange(0, min_open=True),
    default=25.0,
    help="How near the ground truth a fix must be to count as right.",
)
def locate(
    map_path: Path,
    flight: Path,
    output: Path,
    camera: Path | None,
    settings: "Settings",
    right_within: float,
) -> None:
    """Locate every frame of a flight listing on a map."""
    from uav_matcher.flights.report import save_run
    from uav_matcher.flights.run import locate_flight
    from uav_matcher.flights.score import Score
    from uav_matcher.localize.localizer import Localizer

    localizer = Localizer(map_path, settings)
    output.mkdir(parents=True, exist_ok=True)
    results = locate_flight(localizer, flight, camera)
    save_run(output, localizer, results, right_within)
    click.echo(Score.of(results, right_within))
    click.echo(f"Ran on {localizer.provider}; wrote {output / 'fixes.csv'}")


@main.command()
@click.argument("imagery", type=_PATH)
@_output("The ONNX model to write.", required=True)
@click.option("--steps", type=click.IntRange(1), default=16_000, help="Optimiser steps.")
@click.option("--batch", type=click.IntRange(8, 4096), default=256, help="Patch pairs a step.")
@click.option("--seed", type=click.IntRange(0, 2**32), default=0, help="Seeds every random choice.")
def train(imagery: Path, output: Path, steps: int, batch: int, seed: int) -> None:
    """Train HardNet on a folder of aerial images. Run it again to resume."""
    try:
        import onnx  # noqa: F401  (torch would ask for it only after training)

        from uav_matcher.training import trainer
    except ModuleNotFoundError as error:
        raise InputError(f"train needs {error.name}: run `pip install '.[train]'`") from error

    losses = trainer.train(imagery, output, trainer.Recipe(steps, batch, seed))[-100:]
    click.echo(f"Wrote {output}; the final loss is {sum(losses) / len(losses):.3f}")
