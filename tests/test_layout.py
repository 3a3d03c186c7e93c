import ast
from pathlib import Path

PACKAGE = Path(__file__).parent.parent / "trace_cli"
# Each imports only those before it, and the plain modules beside them, which import none of these.
ORDER = [
    "audio",
    "corpora",
    "features",
    "model",
    "verdicts",
    "library",
    "training",
    "methods",
    "linking",
    "scanning",
    "reporting",
    "evaluation",
    "serving",
    "cli",
]


def imports(path):
    """Also those inside functions, and those for type checkers."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def rank(name):
    return ORDER.index(name) if (PACKAGE / name / "__init__.py").exists() else -1


def test_imports_run_one_way():
    entries = {PACKAGE / "__init__.py", PACKAGE / "__main__.py"}
    backwards = [
        f"{path.relative_to(PACKAGE)} imports {name}"
        for path in set(PACKAGE.rglob("*.py")) - entries
        for name in imports(path)
        if name.startswith("trace_cli.")
        and rank(name.split(".")[1]) > rank(path.relative_to(PACKAGE).parts[0])
    ]
    assert not backwards
