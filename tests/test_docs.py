import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import holderjax as hj
from holderjax import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language, text):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_references_exist(page, tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    made_up = pd.DataFrame(10 * rng.random((40, 2)), columns=["x", "y"])
    made_up.to_csv("sites.csv", index=False)
    made_up.assign(depth=np.sin(made_up.x)).to_csv("soundings.csv", index=False)
    text = page.read_text(encoding="utf-8")
    exec(blocks("python", text), {})
    for line in re.findall(r"(?m)^holderjax (.*)", blocks("sh", text)):
        with pytest.raises(SystemExit, match=r"^0$"):
            cli.run(shlex.split(line, comments=True))
    for target, heading in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / (target or page.name)
        assert linked.exists()
        if heading:
            titles = re.findall(r"(?m)^#+ (.*)", linked.read_text(encoding="utf-8").lower())
            assert heading in [title.replace(" ", "-") for title in titles]
    for path, name in re.findall(r"`([\w/]+\.py)::(\w+)`", text):
        assert f"def {name}(" in (ROOT / "tests" / path).read_text(encoding="utf-8")


def test_the_reference_has_every_public_name():
    text = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    names = [name for module in (hj, hj.abstain, hj.learn, hj.plot) for name in module.__all__]
    assert not [name for name in names if not re.search(rf"[`.]{name}\b", text)]
