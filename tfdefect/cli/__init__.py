"""The commands: parse, call, print. Each imports what it needs when it runs, to start quickly."""

import os
import platform
from typing import Any

import click

from tfdefect.cli.add_classes import add_classes
from tfdefect.cli.benchmark import benchmark
from tfdefect.cli.check import check
from tfdefect.cli.decide import decide
from tfdefect.cli.evaluate import evaluate
from tfdefect.cli.export import export
from tfdefect.cli.fetch import fetch
from tfdefect.cli.init import init
from tfdefect.cli.predict import predict
from tfdefect.cli.train import train
from tfdefect.errors import DefectError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (DefectError, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tfdefect")
def main() -> None:
    """Train, measure and deploy models that pass or fail parts from their pictures."""


for command in (
    check,
    init,
    fetch,
    train,
    evaluate,
    decide,
    add_classes,
    predict,
    export,
    benchmark,
):
    main.add_command(command)


def run() -> None:
    """The `tfdefect` program, which has its process to itself."""
    if platform.machine() in ("x86_64", "AMD64"):
        # On most processors without AVX-512 it is off, yet saves 15 to 50% of a training step.
        # A library must not do this to its host's own models: see `cores.needs_pairs`.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    main()
