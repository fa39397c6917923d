from pathlib import Path

import pytest
from safetensors.torch import load_file

from geodet.errors import InputError, OutputError
from geodet.evaluation.settings import EvaluationSettings
from geodet.inference.models import find_model
from geodet.training import loop
from geodet.training.recipe import Recipe
from geodet.training.start import new_network
from geodet.training.unlabelled import default_recipe, pretrain_on
from tests.imagery.servers import web  # noqa: F401
from tests.labels import town

AUTOENCODER = Path(__file__).parents[2] / "workflows/autoencoder.yaml"


def test_plain_pictures_among_stray_files_give_an_encoder_that_starts_an_ssd(cli, tmp_path):
    (town.coco_folder(tmp_path / "town") / "broken.tif").write_text("no picture")
    (tmp_path / "ssd.yaml").write_text(f"extends: {AUTOENCODER}\nbatch: 2\n")
    done = cli("pretrain", "town", "--steps", 1, "--recipe", "ssd.yaml", cwd=tmp_path)
    assert "Left out" in done.stderr and "broken.tif" in done.stderr

    encoder = tmp_path / "trained/autoencoder/encoder.safetensors"
    started = new_network(Recipe.read(AUTOENCODER).network, 3, str(encoder)).backbone.state_dict()
    assert all(started[key].equal(value.to(started[key].dtype)) for key, value in load_file(encoder).items())


def test_the_default_recipe_reads_a_url_and_resumes_only_on_the_same_imagery(web, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(loop, "REPORT_SECONDS", 0)
    recipe, shares = default_recipe().model_copy(update={"batch": 2, "crop": 64, "steps": 2}), []
    url = f"{web.url}/plain/{town.draw(web.folder / 'town.tif').name}"

    def pretrain(imagery):
        return pretrain_on(EvaluationSettings(inputs=imagery, out=tmp_path / "out"), recipe, progress)

    def progress(done, _):
        shares.append(done)
        if len(shares) == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pretrain(url)
    with pytest.raises(InputError, match="other settings"):
        pretrain(town.draw(tmp_path / "other.tif", 0.3))
    new_network(find_model("ssd-cae").card.network, 3, str(pretrain(url)))
    assert shares == [0.5, 1, 1]
    with pytest.raises(OutputError, match="already holds an encoder"):
        pretrain(url)
