import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples, names = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.DOTALL), {}
    assert len(examples) >= 5
    for example in examples:
        exec(example, names)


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
