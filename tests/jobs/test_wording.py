import ast
import re
from pathlib import Path

import geodet
from geodet.jobs.wording import without_options

PACKAGE = Path(geodet.__file__).parent


def test_no_advice_about_imagery_names_an_option_once_it_is_reworded():
    files = [*PACKAGE.glob("imagery/*.py"), PACKAGE / "pipeline/notes.py", PACKAGE / "pipeline/plan.py"]
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_text()))]
    texts = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    advice = [text for text in texts if re.search(r" --[a-z]", text)]
    assert len(advice) > 10
    assert [text for text in advice if " --" in without_options(f"{text}.")] == []


def test_a_files_name_is_left_alone():
    assert without_options("flight--north --2.tif: is empty.") == "flight--north --2.tif: is empty."
