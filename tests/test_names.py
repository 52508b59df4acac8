import ast
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_no_class_name_is_defined_twice():
    places = defaultdict(list)
    for folder in ("golden", "hls", "make", "sim", "sw"):
        for path in sorted((ROOT / folder).rglob("*.py")):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.ClassDef):
                    places[node.name].append(path.relative_to(ROOT).as_posix())
    assert places["Model"] == ["golden/bitvgg_golden/model.py"]
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}
