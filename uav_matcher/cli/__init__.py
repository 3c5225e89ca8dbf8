"""The `uav-matcher` command: arguments only. Heavy imports stay inside the commands."""

import logging
from typing import Any

import click

from uav_matcher.cli import descriptors, flights, maps
from uav_matcher.errors import InputError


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


@click.group(cls=_Commands, context_settings={"show_default": True})
@click.version_option(package_name="uav_matcher")
def main() -> None:
    """Locate a drone without GNSS by matching its camera against a map."""
    logging.basicConfig(format="%(message)s")
    # GDAL's complaints come back as one exception; its log would repeat them.
    logging.getLogger("rasterio").setLevel(logging.CRITICAL)
    logging.getLogger("uav_matcher.flights").setLevel(logging.INFO)


for _module in (maps, flights, descriptors):
    for _command in vars(_module).values():
        if isinstance(_command, click.Command):
            main.add_command(_command)
