from pathlib import Path

import hermes_pipelines
from hermes_pipelines.analytics.versions import find_dependencies

PACKAGE = Path(hermes_pipelines.__file__).parent


def list_dependencies(module):
    paths = find_dependencies(PACKAGE / "analytics/aggregates" / module)
    return {path.relative_to(PACKAGE).as_posix() for path in paths}


def test_find_dependencies_follows_imports_across_packages():
    assert {"reference/indices.py", "reference/exchanges.py"} <= list_dependencies("wilshire.py")


def test_find_dependencies_excludes_unrelated_code():
    dependencies = list_dependencies("notional.py")
    assert {"analytics/sql/holdings.sql", "analytics/aggregates/notional.sql"} <= dependencies
    assert not dependencies & {"formatting.py", "reference/indices.py", "settings.py"}


def test_find_dependencies_follows_every_import_form_in_external_package(tmp_path):
    package = tmp_path / "team"
    package.mkdir()
    for name in ("first.py", "second.py", "third.py", "fourth.py", "unused.py", "rows.sql"):
        (package / name).touch()
    (package / "aggregate.py").write_text(
        "import json\nimport team.first as one\nfrom . import second\n"
        "from team import (  # comment\n    third,\n)\n"
        "def compute():\n    from .fourth import VALUE\n    return 'rows.sql'\n"
    )
    paths = find_dependencies(package / "aggregate.py")
    assert {path.name for path in paths if path.parent == package} == {
        "aggregate.py",
        "first.py",
        "second.py",
        "third.py",
        "fourth.py",
        "rows.sql",
    }
