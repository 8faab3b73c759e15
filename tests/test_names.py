"""A class's name is enough to find it."""

import ast
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_no_class_name_is_used_twice():
    names = Counter(
        node.name
        for package in ("agents", "domains", "metrics", "simulation")
        for path in (ROOT / package).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.ClassDef)
    )
    assert "Trial" in names
    assert [name for name, count in names.items() if count > 1] == []
