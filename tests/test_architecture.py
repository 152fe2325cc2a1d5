import ast
import re

from conftest import ROOT


def test_a_package_imports_only_from_those_above_it_in_the_manuals_table():
    rows = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
    level = {name: number for number, row in enumerate(rows) for name in re.findall(r"`(\w+)`", row)}
    upward = [
        (file.name, node.module)
        for file in (ROOT / "omni_jax").rglob("[!_]*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("omni_jax.")
        if level[node.module.split(".")[1]] > level[file.relative_to(ROOT).parts[1].removesuffix(".py")]
    ]
    assert upward == []
