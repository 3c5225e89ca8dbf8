import fcntl
import os

import pytest

from support import FLIGHTS, Film, landscape
from uav_matcher import Localizer, build_map

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"
# Apart from any robot, or other test run, on this machine.
os.environ["ROS_DOMAIN_ID"] = str(20 + os.getpid() % 60)


@pytest.fixture(scope="session")
def site_map(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    landscape().write_geotiff(folder / "map.tif")
    build_map(folder / "map.tif", folder / "site.uavmap")
    return folder / "site.uavmap"


@pytest.fixture(scope="session")
def localizer(site_map):
    return Localizer(site_map)


@pytest.fixture(scope="session")
def flown():
    """The ground of `site_map` in another season."""
    return landscape(date=1)


@pytest.fixture(scope="session")
def film(flown):
    return Film(flown)


@pytest.fixture(scope="session")
def real_map(tmp_path_factory):
    # Workers share the folder above their own, so that each map is built once.
    folder = tmp_path_factory.getbasetemp()
    folder = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder

    def of_site(site):
        path, dem = folder / f"{site}.uavmap", FLIGHTS / site / "dem.tif"
        with path.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not path.exists():
                build_map(FLIGHTS / site / "map.tif", path, dem=dem if dem.exists() else None)
        return path

    return of_site
