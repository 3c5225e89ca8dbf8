"""All metadata lives here: a `[project]` table breaks colcon on some setuptools versions."""

from glob import glob

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

# No -march: the kernels pick their instruction set when they run. The rest lets loops vectorise;
# under Python's own -fwrapv, some are five times slower.
FLAGS = ["-O3", "-g0", "-fopenmp-simd", "-fno-wrapv", "-fno-math-errno", "-fno-trapping-math"]


def kernels(package: str) -> Extension:
    folder = f"uav_matcher/{package}"
    return Extension(
        f"uav_matcher.{package}.kernels",
        [f"{folder}/kernels.pyx", *sorted(glob(f"{folder}/native/*.c"))],
        include_dirs=["uav_matcher/features/native"],
        depends=glob("uav_matcher/*/native/*.h"),
        extra_compile_args=FLAGS,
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
        "uav_matcher.descriptors.calibrate": ["*.html"],
        "uav_matcher.reports": ["*.html"],
        "uav_matcher.features": ["*.pyi"],
        "uav_matcher.registration": ["*.pyi"],
        "uav_matcher.search": ["*.pyi"],
    },
    include_package_data=False,
    # colcon parses this script's output, so Cython must print nothing.
    ext_modules=cythonize(list(map(kernels, ("features", "registration", "search"))), quiet=True),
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
        "scipy>=1.8",
        "threadpoolctl>=3.0",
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
