import runpy
from pathlib import Path

import pytest

from tfdefect.errors import DefectError
from tfdefect.recipe_files import load_recipe, packaged_recipes, parse_settings, recipe_yaml


def written(folder, text, name="mine.yaml"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


@pytest.mark.parametrize("name", packaged_recipes())
@pytest.mark.parametrize("gpu", [False, True])
def test_packaged_recipes_load_and_survive_being_saved_for_any_device(name, gpu, tmp_path):
    recipe = load_recipe(name, gpu=gpu)
    assert load_recipe(written(tmp_path, recipe_yaml(recipe)), gpu=not gpu) == recipe


def test_a_users_recipe_starts_from_its_tasks_defaults(tmp_path):
    text = """
task: classify
data: {path: parts/, good: no, group: '^(lot\\d+)_'}
model: {name: mobilenetv4, size: 224}
train: {epochs: 30, minutes: 5, seed: 0}
decision: {max_escape: 0.02}
"""
    recipe = load_recipe(written(tmp_path, text))
    assert (recipe.data.path, recipe.data.good) == (tmp_path / "parts", "no")
    assert (recipe.model.size, recipe.train.epochs, recipe.train.minutes) == (224, 30, 5)
    assert recipe.train.optimizer == load_recipe("classify").train.optimizer


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_recipes_as_windows_saves_them(tmp_path, encoding):
    text = "task: classify\r\ndata:\r\n  good: 合格\r\ntrain:\r\n".encode(encoding)
    assert load_recipe(written(tmp_path, text)).data.good == "合格"


def test_settings_are_typed_by_the_schema_and_paths_start_from_here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = [
        "data.path=parts",
        "data.good=007",
        "data.group=[A-Z]+: #",
        "model.size=[64, 96]",
        "model.weights=null",
        "model.strides=[4, 16]",
        "train.optimizer.learning_rate=1e-4",
        "train.augment.flip=false",
    ]
    recipe = load_recipe("recipes/detect.yaml", parse_settings(settings))
    assert recipe.data.model_dump(include={"path", "good", "group"}) == {
        "path": Path.cwd() / "parts",
        "good": "007",
        "group": "[A-Z]+: #",
    }
    assert (recipe.model.size, recipe.model.weights) == ((64, 96), None)
    assert (recipe.model.strides, recipe.train.optimizer.learning_rate) == ((4, 16), 1e-4)
    assert not recipe.train.augment.flip


def test_a_limit_replaces_those_of_the_recipe():
    train = load_recipe("mobilenetv2_diode", {"train.minutes": 15}).train
    assert (train.minutes, train.epochs) == (15, None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("task: classify\ntrain: {epocs: 3}", 'train: unknown key "epocs". Did you mean "epochs"'),
        ("task: classify\nmodel: {name: resnet19}", 'Did you mean "resnet18"'),
        ("task: detect\nmodel: {slope: 1}", 'model: unknown key "slope"'),
        ("task: classify\ntrain: {batch: 0}", "train.batch: .*greater than 0, but is '0'"),
        ("task: clasify", "task: .*'classify'"),
        ("task: classify\ndata: {group: '('}", "not a regular expression"),
        ("task: classify\ntask: detect", "appears twice"),
        ("a: &a [1]\nb: [*a, *a]", "aliases are not allowed"),
        ("task: [", "not valid YAML"),
        ("", "not a recipe"),
        ("extends: mine.yaml", "extends itself"),
        ("#" * 100_001, "100,000 bytes"),
    ],
    ids=lambda text: text[:30],
)
def test_faults_are_named_with_their_file(tmp_path, text, message):
    with pytest.raises(DefectError, match=f"mine.yaml: .*{message}"):
        load_recipe(written(tmp_path, text))


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(DefectError, match='Did you mean "classify"'):
        load_recipe("clasify")


def test_the_reference_page_matches_the_schema():
    tool = runpy.run_path(Path(__file__).parents[2] / "tools" / "recipe_reference.py")
    assert tool["PAGE"].read_text(encoding="utf-8") == tool["page"]()


def test_a_gpu_section_replaces_its_own_files_values_and_no_heirs(tmp_path):
    assert load_recipe("detect").model.frozen_depthwise
    assert not load_recipe("detect", gpu=True).model.frozen_depthwise
    mine = written(
        tmp_path, "task: detect\ntrain: {batch: 5, steps: 9}\ngpu: {train: {minutes: 2}}"
    )
    config = load_recipe(mine, gpu=True).train
    assert (config.batch, config.steps, config.minutes) == (5, None, 2)
    assert load_recipe(mine, {"train.minutes": 1}, gpu=True).train.minutes == 1
    with pytest.raises(DefectError, match="only `model` and `train`"):
        load_recipe(written(tmp_path, "task: detect\ngpu: {data: {good: ok}}"))


def test_another_model_starts_from_its_own_defaults_but_another_backbone_does_not():
    assert load_recipe("detect", {"model.name": "dssd"}).model.width == 256
    assert load_recipe("classify", {"model.name": "mobilenetv2_diode"}).model.slope == 0.1
    assert load_recipe("detect", {"model.name": "resnet18"}).model.frozen == 3
