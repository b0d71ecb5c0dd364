"""Package metadata, for pip and for colcon."""

from pathlib import Path

from setuptools import find_packages, setup

NAME = "adaptive_depth_ros"


def files(pattern: str) -> list[str]:
    """Paths that match `pattern`, relative to this folder."""
    return sorted(str(path) for path in Path().glob(pattern))


setup(
    name=NAME,
    version="0.1.0",
    description="Metric depth from one camera for ROS 2, which learns new places from bags",
    license="Apache-2.0",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={
        NAME: [
            "py.typed",
            "nodes/*.xml",
            "evaluation/*.html",
            "weights/*.*",
            "weights/*/*.safetensors",
            "weights/*/domains/*.safetensors",
        ]
    },
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", files("launch/*.launch.py")),
        (f"share/{NAME}/config", files("config/*")),
        # As plain files these keep `env python3`, and so find the torch of an active venv.
        (f"lib/{NAME}", files("scripts/*_node")),
    ],
    python_requires=">=3.10",
    # pip keeps an apt package that meets its floor, so each floor must work on numpy 1 and 2.
    install_requires=[
        "av>=16",
        "h5py>=3.11",
        "huggingface_hub>=1.3",
        "jinja2>=3",
        "matplotlib>=3.8.4",
        "mcap>=1.2.1",
        "numpy>=1.26",
        "onnx>=1.17",
        "onnxruntime>=1.20",
        "onnxscript>=0.7",
        "opencv-python-headless>=4.10.0.84",
        "pillow>=11.3",
        "platformdirs>=3",
        "pyyaml>=5.4",
        "rich>=13",
        "rosbags>=0.11.9,<0.12",
        "safetensors>=0.4",
        "scipy>=1.13",
        "simplejpeg>=1.8",
        "threadpoolctl>=3.1",
        "torch>=2.8.0a0",  # NVIDIA numbers its builds as pre-releases.
        "transformers>=5",
        "typer>=0.15",
        "typing_extensions>=4.4",
        "zstandard>=0.19",
    ],
    extras_require={
        "demo": ["scikit-image>=0.23.1"],
        "test": ["hypothesis", "pytest"],
    },
    entry_points={"console_scripts": [f"adaptive-depth = {NAME}.cli.__main__:main"]},
    zip_safe=False,
)
