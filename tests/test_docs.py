import re
from pathlib import Path

import pytest

import bitvgg

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_api_example_runs(capsys):
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.S)[1], {})
    printed = re.findall(r"'(.*?)'", capsys.readouterr().out)
    assert len(printed) == 2
    assert set(printed) <= set(bitvgg.load_model("cifar10").class_names)


def test_the_api_page_names_everything_public():
    page = (ROOT / "docs/api.md").read_text()
    assert [name for name in bitvgg.__all__ if not re.search(rf"`(bitvgg\.)?{name}\b", page)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
