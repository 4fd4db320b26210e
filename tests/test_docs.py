import re
from pathlib import Path


def test_the_api_page_runs():
    page = (Path(__file__).parents[1] / "docs/library.md").read_text()
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert len(set(names["chosen"].ravel().tolist())) == 4
