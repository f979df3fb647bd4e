"""Recipes from YAML files, with what they extend and what the command line changes."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import ValidationError

from tfdefect.errors import DefectError
from tfdefect.recipe import MODEL_CONFIGS, BackboneName, Recipe, Section, nearest

MAX_BYTES = 100_000
_PATH_KEYS = (("data", "path"), ("data", "references"), ("model", "weights"), ("model", "base"))
LIMITS = ("epochs", "steps", "minutes")

Tree = dict[str, Any]


class _Loader(yaml.BaseLoader):
    """Leaves scalars as text for the schema to convert, so a class named `no` or `01` survives."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise yaml.YAMLError("aliases are not allowed; write the value out")
        return super().compose_node(parent, index)

    def construct_scalar(self, node: Any) -> Any:
        return None if not node.style and node.value in ("", "null", "~") else node.value

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            raise yaml.YAMLError(f"a key appears twice{node.start_mark}")
        return mapping


def packaged_recipes() -> dict[str, Path]:
    """A wheel has them inside the package, a checkout beside it."""
    package = Path(__file__).parent
    folder = package / "recipes" if (package / "recipes").is_dir() else package.parent / "recipes"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def find_recipe(source: str | Path) -> Path:
    """A file, or else a packaged recipe by `NAME`, `NAME.yaml` or `recipes/NAME.yaml`."""
    path, packaged = Path(source), packaged_recipes()
    if path.is_file():
        return path
    if path.stem in packaged and path.parent in (Path(), Path("recipes")):
        return packaged[path.stem]
    raise DefectError(f"{source}: no such file or packaged recipe. {nearest(path.stem, packaged)}")


def parse_settings(settings: Iterable[str]) -> Tree:
    """`KEY=VALUE` strings to a dict. Only lists, mappings and `null` are read as YAML."""
    parsed = {}
    for setting in settings:
        key, equals, text = setting.partition("=")
        if not equals:
            raise DefectError(f"--set {setting}: has no value. Write it as KEY=VALUE.")
        structured = text[:1] in ("", "[", "{", "'", '"') or text == "null"
        is_pattern = key == "data.group" and text != "null"
        parsed[key] = _parse(text, f"--set {key}") if structured and not is_pattern else text
    return parsed


def load_recipe(
    source: str | Path, settings: Mapping[str, Any] | None = None, *, gpu: bool = False
) -> Recipe:
    """`settings` maps dotted keys to values; its relative paths start from the working folder.

    gpu: whether each file's `gpu` section replaces that file's own values.
    """
    changes: Tree = {}
    for key, value in (settings or {}).items():
        for part in reversed(key.split(".")):
            value = {part: value}
        changes = _merge(changes, value)
    tree = _extend(_read(find_recipe(source), (), gpu), _anchor(changes, Path.cwd()))
    try:
        return Recipe.model_validate(tree)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        keys = ".".join(part for part in error["loc"] if str(part).isidentifier())  # type: ignore[misc]
        cause = error["msg"].removeprefix("Value error, ")
        if error["type"] not in ("value_error", "missing"):
            cause += f", but is {error['input']!r}."
        raise DefectError(f"{source}: {keys}{': ' if keys else ''}{cause}") from None


def recipe_yaml(recipe: Recipe) -> str:
    """Every value spelled out, so that later changes to the defaults do not touch it."""
    tree = {"extends": None, **recipe.model_dump(mode="json")}
    return yaml.safe_dump(tree, sort_keys=False, allow_unicode=True)


def dotted(section: Section, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every setting, by the key that `--set` takes."""
    for name, value in section:
        if isinstance(value, Section):
            yield from dotted(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _read(path: Path, heirs: tuple[Path, ...], gpu: bool) -> Tree:
    path = path.resolve()
    if path in heirs:
        raise DefectError(f"{path}: extends itself. Set `extends` to another recipe, or to null.")
    if path.stat().st_size > MAX_BYTES:
        raise DefectError(f"{path}: is over the {MAX_BYTES:,} bytes that a recipe may have.")
    tree = _parse(path.read_bytes(), path)
    if not isinstance(tree, dict):
        raise DefectError(f"{path}: is not a recipe. It should start like `task: classify`.")
    task = tree.get("task")
    base = tree.pop("extends", task if str(task) in MODEL_CONFIGS else None)
    for_gpu = tree.pop("gpu", None) or {}
    if not isinstance(for_gpu, dict) or set(for_gpu) - {"model", "train"}:
        raise DefectError(f"{path}: `gpu` may hold only `model` and `train` sections.")
    tree = _anchor(_extend(tree, for_gpu) if gpu else tree, path.parent)
    if base is None:
        return tree
    parent = packaged_recipes().get(str(base)) or find_recipe(path.parent / str(base))
    return _extend(_read(parent, (*heirs, path), gpu), tree)


def _parse(text: bytes | str, source: object) -> Any:
    try:
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, RecursionError) as error:
        raise DefectError(f"{source}: is not valid YAML: {' '.join(str(error).split())}") from None


def _anchor(tree: Tree, folder: Path) -> Tree:
    for section, key in _PATH_KEYS:
        value = tree[section].get(key) if isinstance(tree.get(section), dict) else None
        if isinstance(value, str | Path) and (key, value) != ("weights", "imagenet"):
            tree[section][key] = (folder / Path(value).expanduser()).resolve()
    return tree


def _extend(base: Tree, changes: Tree) -> Tree:
    """Limits on training replace the base's together: `--minutes 9` outlasts its `epochs`.

    Another model starts from its own defaults, unless only the backbone differs.
    """
    models = (tree.get("model") for tree in (base, changes))
    names = {str(each["name"]) for each in models if isinstance(each, dict) and "name" in each}
    if len(names) > 1 and not names <= set(get_args(BackboneName)):
        base = {**base, "model": {}}
    train = changes.get("train")
    if isinstance(train, dict) and any(train.get(limit) for limit in LIMITS):
        base = _merge(base, {"train": dict.fromkeys(LIMITS)})
    return _merge(base, changes)


def _merge(base: Tree, changes: Tree) -> Tree:
    merged = dict(base)
    for key, value in changes.items():
        if isinstance(base.get(key), dict) and isinstance(value, dict | None):
            value = _merge(base[key], value or {})
        merged[key] = value
    return merged
