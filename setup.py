"""All metadata lives here: a `[project]` table breaks colcon on some setuptools versions."""

from glob import glob

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

KERNELS = Extension(
    "uav_matcher.features.kernels",
    [f"uav_matcher/features/{name}" for name in ("kernels.pyx", "hamming.c", "voting.c")],
    depends=glob("uav_matcher/features/*.h"),
    # No -march: the kernels pick their instruction set when they run.
    extra_compile_args=["-O3"],
)

setup(
    name="uav_matcher",
    version="0.1.0",
    description="Locate a drone without GNSS by matching its camera against a map",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=["uav_matcher*"]),
    # uav_matcher/models links to models/, so that every kind of install finds it in one place.
    package_data={
        "uav_matcher": ["models/*", "py.typed"],
        "uav_matcher.calibration": ["*.html"],
        "uav_matcher.flights": ["*.html"],
        "uav_matcher.features": ["*.pyi"],
    },
    include_package_data=False,
    # colcon parses this script's output, so Cython must print nothing.
    ext_modules=cythonize([KERNELS], quiet=True),
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/uav_matcher"]),
        ("share/uav_matcher", ["package.xml"]),
        ("share/uav_matcher/launch", glob("launch/*.launch.py")),
        ("share/uav_matcher/config", glob("config/*")),
    ],
    install_requires=[
        "click>=8.0",
        "Jinja2>=3.0",
        "jsonschema>=3.2",
        "matplotlib>=3.5",
        "mcap>=1.1",
        "numpy>=1.21",
        "onnxruntime>=1.16",
        "opencv-python-headless>=4.5.4",
        "Pillow>=9.0",
        "pymavlink>=2.4.50",
        "pyproj>=3.3",
        "pyserial>=3.5",
        "PyYAML>=5.4",
        "rasterio>=1.2",
        "rosbags>=0.11",
        "tqdm>=4.57",
        "zstandard>=0.19",
    ],
    extras_require={
        "cluster": ["distributed"],
        "train": ["onnx", "torch>=2.9"],
        "test": ["pytest"],
    },
    entry_points={
        "console_scripts": [
            "uav-matcher = uav_matcher.cli:main",
            "matcher_node = uav_matcher.ros.node:main",
            "bag_player = uav_matcher.ros.player:main",
        ]
    },
    zip_safe=False,
)
