from pathlib import Path

from setuptools import find_packages, setup

# Installed under one namespace, so that they cannot overwrite a user's own `pipelines`.
FOLDERS = ("summaries", "pipelines")
PACKAGES = [
    f"heavyhitters.{name}"
    for folder in FOLDERS
    for name in (folder, *(f"{folder}.{inner}" for inner in find_packages(folder)))
]

setup(
    name="heavyhitters",
    version="0.1.0",
    description="The most frequent or heaviest keys of files and streams, with true error bounds",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.14",
    packages=PACKAGES,
    package_dir={f"heavyhitters.{folder}": folder for folder in FOLDERS},
    package_data={"": ["py.typed", "*.css", "*.html", "*.js"]},
    install_requires=[
        "apache-beam>=2.77,<2.80",
        "confluent-kafka>=2.16",
        "cramjam>=2.16",
        "fastavro>=1.16",
        "flask>=3.1",
        "isal>=1.9",
        "jinja2>=3.1",
        "mmh3>=5.3",
        "numba>=0.68",
        "numpy>=2.4",
        "polars>=2.2",
        "prometheus-client>=0.27",
        "pyarrow>=25",
        "rich>=15",
        "sqlglot>=30",
        "tzdata",
        "waitress>=3.1",
    ],
    extras_require={
        "gcp": ["apache-beam[gcp]"],
        "aws": ["apache-beam[aws]"],
        "test": ["apache-beam[gcp,yaml]", "duckdb", "pytest>=9"],
        "dev": ["build", "import-linter", "mypy", "playwright", "ruff", "types-waitress"],
        "bench": ["chdb", "duckdb", "matplotlib"],
    },
    entry_points={"console_scripts": ["heavyhitters = heavyhitters.pipelines.cli.main:main"]},
)
