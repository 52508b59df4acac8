import re
from pathlib import Path

import pytest

import bitvgg
from bitvgg.cli.main import COMMANDS
from bitvgg.compiler import LIMITS
from bitvgg_golden.operators import OPERATORS
from bitvgg_target.isa import Opcode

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


def section(page, heading):
    return re.split(r"\n#+ ", (ROOT / "docs" / page).read_text().split(f"# {heading}\n")[1])[0]


def rows(page, heading):
    """The table rows of a section, by their first cell."""
    lines = section(page, heading).splitlines()
    cells = [line.strip("| ").split(" | ") for line in lines if line.startswith("| ")]
    return {first.strip("`"): rest for first, *rest in cells[1:]}


def test_the_readme_lists_every_page():
    table = (ROOT / "README.md").read_text().split("## Manual")[1]
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in table] == []


def test_every_command_is_described():
    manual = "".join(page.read_text() for page in PAGES)
    assert set(re.findall(r"(?:^|`)bitvgg ([a-z]+)(?=[ `])", manual, re.M)) >= set(COMMANDS)


def test_the_recipe_on_the_page_is_the_default_one(tmp_path):
    from bitvgg.training.recipe import Recipe, load_recipe

    page = (ROOT / "docs/training.md").read_text(encoding="utf-8")
    (tmp_path / "shown.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.S)[1], encoding="utf-8")
    assert load_recipe(str(tmp_path / "shown.toml")) == Recipe()
    tables = (Recipe().network, Recipe().dropout, Recipe().augmentation, Recipe().training)
    assert [
        key for table in tables for key, _ in table if not re.search(rf"^{key} =|\.{key}`", page, re.M)
    ] == []


def test_the_pages_that_the_code_cites_exist():
    sources = [
        path
        for folder in ("golden", "hls", "make", "models", "rtl", "sim", "sw")
        for path in (ROOT / folder).rglob("*")
    ]
    cited = {
        page.decode()
        for path in sources
        if path.is_file() and path.suffix != ".pyc"
        for page in re.findall(rb"docs/[\w-]+\.md", path.read_bytes())
    }
    assert "docs/formats.md" in cited
    assert [page for page in cited if not (ROOT / page).exists()] == []


def test_every_operator_and_opcode_is_described():
    operators = re.findall(r"`([A-Z]\w+)`", section("networks.md", "Operators"))
    assert set(operators) == {operator.__name__ for operator in OPERATORS}
    opcodes = re.findall(r"`([A-Z_]+)`", section("architecture.md", "Instructions"))
    assert set(opcodes) == set(Opcode.__members__)


def test_the_limits_are_the_compilers():
    stated = {name: text.lower() for name, (text,) in rows("networks.md", "Limits").items()}
    assert stated == {limit.subject: limit.words.lower() for limit in LIMITS}
