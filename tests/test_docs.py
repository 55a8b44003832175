"""The Python in the README and the docs runs, page by page."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = {
    page.name: re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}


@pytest.mark.parametrize("name", sorted(name for name, blocks in PAGES.items() if blocks))
def test_a_pages_code_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scope = {}
    exec("\n".join(PAGES[name]), scope)
    assert "ted" in scope


def test_the_api_page_names_everything():
    import napari_tomoed as ted

    text = (ROOT / "docs/api.md").read_text("utf-8")
    assert [name for name in ted.__all__ if not re.search(rf"`{name}\b", text)] == []
