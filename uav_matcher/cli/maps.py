"""The commands for maps."""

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


@click.command("build-map")
@click.argument("images", metavar="IMAGE...", type=PATH, nargs=-1, required=True)
@output_option("The map to write, such as site.uavmap.", required=True)
@dem_option
@click.option(
    "--dem-unit",
    type=click.Choice(["metres", "feet"], case_sensitive=False),
    help="Of its heights.  [default: as the file says, or metres]",
)
@click.option("--crs", help="For files that name none, such as EPSG:32632.")
@input_option("--bounds", type=str, metavar="W,S,E,N", help="Map only this area, in degrees.")
@input_option("--route", help="Map only the ground along these GeoJSON lines.")
@click.option(
    "--margin", metavar="METRES", type=Number(0, 1e5), default=500.0, help="Either side of them."
)
@click.option("--scheduler", metavar="ADDRESS", help="Build on this Dask cluster.")
@config_option
def build_map(
    images: tuple[Path],
    output: Path,
    bounds: str | None,
    route: Path | None,
    margin: float,
    settings: "Settings",
    **options: Any,
) -> None:
    """Turn georeferenced files or folders into a map. Run it again to resume."""
    from uav_matcher.maps import summary
    from uav_matcher.maps.build import builder
    from uav_matcher.maps.build.area import Area
    from uav_matcher.maps.reader import ReferenceMap

    if bounds and route:
        raise InputError("give --bounds or --route, not both")
    area = Area.of_route(route, margin) if route else None
    if bounds:
        try:
            west, south, east, north = map(float, bounds.replace(",", " ").split())
        except ValueError:
            raise InputError(f"--bounds {bounds}: give four numbers: W,S,E,N") from None
        area = Area.of_bounds(west, south, east, north)
    builder.build_map(images, output, settings, area=area, **options)
    click.echo(summary.summarise(ReferenceMap(output, thorough=True)))


@click.command()
@click.argument("map_path", metavar="MAP", type=PATH)
@output_option("Draw where matching will be strong, weak or ambiguous, in this PNG file.")
def info(map_path: Path, output: Path | None) -> None:
    """Check a map, and show what it holds."""
    from uav_matcher.maps.reader import ReferenceMap
    from uav_matcher.maps.summary import summarise

    reference = ReferenceMap(map_path, thorough=True)
    click.echo(summarise(reference))
    if output:
        from uav_matcher.config import RuntimeSettings
        from uav_matcher.maps.migrate import opened
        from uav_matcher.reports.outlook import save_outlook

        click.echo(f"{save_outlook(opened(map_path, RuntimeSettings()), output)}\nWrote {output}")


@click.command()
@click.argument("map_path", metavar="MAP", type=PATH)
@output_option("The map to write. The original is kept.", required=True)
@config_option
def migrate(map_path: Path, output: Path, settings: "Settings") -> None:
    """Convert a map from an earlier release once, instead of at every start."""
    from uav_matcher.maps import migrate, summary
    from uav_matcher.maps.reader import ReferenceMap

    migrate.migrate(ReferenceMap(map_path), output, settings.runtime)
    click.echo(summary.summarise(ReferenceMap(output, thorough=True)))
