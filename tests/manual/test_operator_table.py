import runpy
from pathlib import Path

from bitvgg.lowering import rules

ROOT = Path(__file__).parents[2]


def test_the_table_of_operators_is_current():
    table = runpy.run_path(str(ROOT / "make" / "operator_table.py"))
    assert table["PAGE"].read_text(encoding="utf-8") == table["page"](), "run `make operators`"


def test_every_rule_of_the_table_is_applied():
    source = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "sw" / "bitvgg").rglob("*.py"))
    names = [name for name, rule in vars(rules).items() if isinstance(rule, rules.Rule)]
    assert names and [name for name in names if f"rules.{name}" not in source] == []
