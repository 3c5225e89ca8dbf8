"""The commands for maps."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from uav_matcher.cli.options import PATH, config_option, output_option

if TYPE_CHECKING:
    from uav_matcher.config import Settings


@click.command("build-map")
@click.argument("images", metavar="IMAGE...", type=PATH, nargs=-1, required=True)
@output_option("The map to write, such as site.uavmap.", required=True)
@click.option("--dem", type=PATH, help="A terrain model. Without one the ground counts as flat.")
@config_option
def build_map(images: tuple[Path], output: Path, dem: Path | None, settings: "Settings") -> None:
    """Turn georeferenced imagery into a map."""
    from uav_matcher.maps import builder, summary

    builder.build_map(images, output, settings, dem)
    click.echo(summary.summarise(output))


@click.command()
@click.argument("map_path", metavar="MAP", type=PATH)
def info(map_path: Path) -> None:
    """Check a map, and show what it holds."""
    from uav_matcher.maps.summary import summarise

    click.echo(summarise(map_path))
