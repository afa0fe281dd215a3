from pathlib import Path

import pytest

import farzoo
from farzoo import FarzooError
from farzoo.registry.resolve import check_task, resolve_recipe
from farzoo.registry.tables import as_settings, nest


def resolve(recipe="jujube-farnet", **settings):
    return resolve_recipe(recipe, nest({key.replace("__", "."): value for key, value in settings.items()}))


def test_settings_are_converted_by_their_options():
    recipe = resolve(
        image_size="[96, 128]", backbone__name="resnet18", head__ada="false", stages__all__lr="1e-2"
    )
    assert recipe.image_size == (96, 128)
    assert (recipe.backbone["name"], recipe.head["ada"], recipe.stages["all"].lr) == ("resnet18", False, 0.01)


def test_another_part_drops_the_old_options_in_either_order():
    assert resolve(head__dropout="0.3", head__part="label-attention").head["width"] == 128
    assert "ada" not in resolve(head__part="label-attention", head__dropout="0.3").head


def test_shared_training_settings_reach_every_stage():
    assert {stage.batch_size for stage in resolve(training__batch_size="4").stages.values()} == {4}
    stages = resolve(training__epochs="9", stages__head__epochs="3").stages
    assert [stage.epochs for stage in stages.values()] == [9, 3, 9, 9]


@pytest.mark.parametrize("name", ["jujube-farnet-paper", "forest-ontobag-paper"])
def test_what_show_prints_can_be_given_to_set(name):
    recipe = resolve(name)
    assert (
        resolve_recipe(name, nest(dict(as_settings(recipe.model_dump(mode="json", exclude_none=True)))))
        == recipe
    )


@pytest.mark.parametrize("off", [{"relation": "none"}, {"relation__part": "none"}, {"relation": False}])
def test_without_the_relation_its_stage_goes_too(off):
    recipe = resolve(**off)
    assert recipe.relation is None
    assert list(recipe.stages) == ["backbone", "head", "all"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"recipe": "jujube-farnt"}, "Did you mean 'jujube-farnet'"),
        ({"imagesize": "9"}, "Did you mean 'image_size'"),
        ({"head__widht": "9"}, "Did you mean 'head.width'"),
        ({"head__part": "farent"}, "Did you mean 'farnet'"),
        ({"training__epoch": "9"}, "Did you mean 'training.epochs'"),
        ({"stages__al__epochs": "9"}, "The stages: backbone, head"),
        ({"head__width": "wide"}, "'head.width' cannot be 'wide'"),
        ({"image_size": "3"}, "'image_size' cannot be"),
        ({"epochs_scale": "nan"}, "'epochs_scale' cannot be"),
        ({"backbone": "resnet18"}, "Set backbone.part to one of: timm"),
        ({"stages__all__learn": "[head]"}, "Quote words"),
        ({"head__part": "pool"}, "'arl' takes per-label features, but the head 'pool' gives one vector"),
        ({"classifier__part": "linear"}, "Set classifier.part to one of: label-pool"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(FarzooError, match=message):
        resolve(**settings)


def test_a_single_label_recipe_refuses_multi_label_data_and_names_those_that_fit():
    with pytest.raises(FarzooError, match=r"(?s)'ontobag'.*Recipes that fit:.*jujube-farnet") as refusal:
        check_task(resolve("forest-ontobag"), "multi-label")
    assert "forest-knn" not in str(refusal.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("heading", ["", "[mine]\r\n"])
def test_a_recipe_file_as_editors_save_it(encoding, heading):
    text = f'{heading}# für die Prüfung\r\nextends = "jujube-farnet"\r\nhead.width = 8\r\n'
    Path("mine.toml").write_bytes(text.encode(encoding))
    recipe = resolve("mine.toml")
    assert (recipe.name, recipe.head["width"], recipe.relation["part"]) == ("mine", 8, "arl")


def test_letter_case_does_not_matter_in_keys_or_names():
    Path("mine.toml").write_text('Extends = "Jujube-FarNet"\n[Head]\nPart = "FARNET"\nADA = false')
    assert resolve("mine.toml").head == resolve(head__ada=False).head


def test_a_file_of_several_recipes():
    Path("all.toml").write_text('[fast]\nextends = "fast"\nimage_size = 64\n[b]\nextends = "fast"\n')
    assert resolve("all.toml:b").image_size == 64
    with pytest.raises(FarzooError, match=r"all\.toml:NAME"):
        resolve("all.toml")


def test_recipes_that_extend_each_other():
    Path("loop.toml").write_text('[a]\nextends = "b"\n[b]\nextends = "a"\n')
    with pytest.raises(FarzooError, match="a -> b -> a"):
        resolve("loop.toml:a")


@pytest.mark.parametrize("record", farzoo.available("parts"), ids=lambda record: record["name"])
def test_every_option_is_described(record):
    shown = farzoo.show(record["name"])
    assert shown["summary"]
    assert [option["name"] for option in shown["options"] if not option["description"]] == []
