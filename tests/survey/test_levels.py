import pytest

from geodet.survey.levels import find_rule
from geodet.survey.results import Finding
from geodet.survey.run import execute
from geodet.survey.settings import SurveySettings


def findings(text):
    """A name that ends in `?` is doubtful."""
    return [Finding(name=n.rstrip("?"), score=0.4 if "?" in n else 0.9, box=(0, 0, 1, 1)) for n in text.split()]


@pytest.mark.parametrize(
    ("files", "level"),
    [
        (["crack", "collapse"], "severe"),
        (["collapse? debris?"], "severe"),
        (["collapse? collapse?"], "severe"),
        (["collapse? crack"], "heavy"),
        (["collapse?"] * 10, "heavy"),
        (["spalling debris"], "heavy"),
        (["", "spalling"], "moderate"),
        (["crack crack crack"], "moderate"),
        (["crack crack"] * 10, "slight"),
        (["rust"], "ungraded"),
        ([""], "not_detected"),
        ([], "not_assessed"),
    ],
)
def test_the_rule_table(files, level):
    assert find_rule([findings(text) for text in files]).level == level


def test_an_intact_stone_street_is_not_severe(data, tmp_path):
    _, survey = execute(SurveySettings(inputs=[data / "photos/DSCN0042.jpg"], out=tmp_path, device="cpu"))
    assert survey.buildings[0].level != "severe"
