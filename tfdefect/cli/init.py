"""`tfdefect init`."""

import shlex
from pathlib import Path

import click

from tfdefect.errors import DefectError


@click.command()
@click.argument("data", type=click.Path(path_type=Path, readable=False))
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    default="recipe.yaml",
    show_default=True,
    help="The file to write. It must not exist yet.",
)
def init(data: Path, out: Path) -> None:
    """Write a commented recipe that suits a data set, and print its path."""
    from tfdefect.data.dataset import load_dataset
    from tfdefect.data.suggestion import suggest_recipe
    from tfdefect.data.trainable import prepare_for_training, suited_task
    from tfdefect.recipe import DataConfig

    if out.exists():
        raise DefectError(f"{out} exists and was left as it is. Choose another file with --out.")
    dataset = load_dataset(DataConfig(path=data), for_training=False)
    recipe = suggest_recipe(dataset, data, out.parent)
    out.parent.mkdir(parents=True, exist_ok=True)
    with out.open("x", encoding="utf-8") as file:
        file.write(recipe)
    click.echo(out)

    if dataset.problems:
        count = len(dataset.problems)
        click.echo(f"Problems: {count}. See: tfdefect check {shlex.quote(str(data))}", err=True)
    try:
        prepare_for_training(dataset, good_alone=suited_task(dataset) == "anomaly")
    except DefectError as error:
        click.echo(f"Training cannot start yet. {error}", err=True)
    else:
        click.echo(f"Next: tfdefect train {shlex.quote(str(out))}", err=True)
