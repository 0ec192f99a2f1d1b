import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def examples(page):
    return tuple(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL))


# Pages with the same examples run once.
PAGES = {
    examples(page): page
    for page in ("tests/version1/examples.md", "docs/python.md", "docs/research.md", "docs/decider.md")
}


@pytest.mark.parametrize("page", PAGES.values())
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    assert examples(page)
    for example in examples(page):
        exec(example, names)


def test_the_examples_of_objects_run(capsys):
    exec("\n".join(examples("docs/objects.md")), {})
    assert capsys.readouterr().out == "Something was there from 0.8 s to 3.16 s\n"


def test_everything_public_has_a_docstring_and_the_reference_is_current():
    writer = runpy.run_path(str(ROOT / "docs/write_api.py"))
    page = writer["page"]()
    assert re.findall(rf".*\n*.*{re.escape(writer['MISSING'])}", page) == []
    assert page == writer["PAGE"].read_text("utf-8"), "run python docs/write_api.py"
    assert "| `loss.beta` | `6` | β of equation 4." in page and "### `fit(frames, recipe=" in page


def test_the_map_names_every_part_of_the_package():
    parts = (path for path in (ROOT / "jbgs").glob("[!_]*") if path.suffix == ".py" or (path / "__init__.py").exists())
    page = (ROOT / "docs/code.md").read_text("utf-8")
    assert [path.name for path in parts if f"`{path.name}{'/' * path.is_dir()}`" not in page] == []


def test_links_lead_to_files_and_headings():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            if heading:
                titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
                assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles], (
                    page,
                    heading,
                )
