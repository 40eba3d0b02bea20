"""Imports run one way, as docs/architecture.md draws them."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src"
LAYERS = [
    ["_typing", "_parameters", "_saving", "_warnings"],
    ["_kernels"],
    ["_threads", "_progress", "_patience", "plotting"],
    ["_data", "_probabilities", "_config"],
    ["linear", "standardization", "augment"],
    ["nn", "early_stopping"],
    ["__init__"],
]
HEIGHTS = {name: height for height, names in enumerate(LAYERS) for name in names}


def imports():
    for file in SOURCE.rglob("*.py"):
        parts = file.relative_to(SOURCE).with_suffix("").parts
        nodes = [node for node in ast.parse(file.read_text()).body if isinstance(node, ast.ImportFrom) and node.level]
        package = ".".join(parts[:-1])
        yield ".".join(parts), {resolve_name("." * node.level + node.module, package) for node in nodes if node.module}


def test_each_part_imports_only_from_the_layers_below():
    for module, imported in imports():
        own = module.split(".")[1]
        for other in {name.split(".")[1] for name in imported} - {own}:
            assert HEIGHTS[other] < HEIGHTS[own], f"{module} imports {other}"


def test_no_modules_import_each_other():
    graph = {module.removesuffix(".__init__"): imported for module, imported in imports()}
    assert len(list(TopologicalSorter(graph).static_order())) > 50  # a cycle raises
