"""Run the examples in the docs, and keep the pictures that they draw.

An example draws a picture with ``.savefig("NAME.png")`` or ``--plot NAME.png``, and its page shows
it as ``pictures/NAME.png``. To draw a page's pictures again, run

    python tests/doc_examples.py docs/PAGE.md

or name no page, for all of them.
"""

import re
import shlex
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import matplotlib
from matplotlib import pyplot
from PIL import Image
from typer.testing import CliRunner

from permlearn.cli._commands import app

ROOT = Path(__file__).resolve().parents[1]
PICTURES = ROOT / "docs" / "pictures"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    """The language and the code of each example."""
    return re.findall(r"^```(python|console)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def pictures(page):
    """The file names of the pictures that a page shows."""
    return re.findall(r'[("]pictures/([\w-]+\.png)', page.read_text("utf-8"))


def run_examples(page):
    """Run a page's examples in turn, in the current folder."""
    matplotlib.use("agg")
    names = {}
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        for command in re.findall(r"^\$ permlearn (.*)", code, re.M):
            result = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
            assert result.exit_code == 0, result.output
    pyplot.close("all")


def draw_pictures(page):
    PICTURES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        with matplotlib.rc_context({"figure.figsize": (6.4, 3.6)}):
            run_examples(page)
        for name in pictures(page):
            with Image.open(name) as picture:  # A palette makes the file a third of the size.
                picture.convert("RGB").quantize().save(PICTURES / name, optimize=True)


if __name__ == "__main__":
    for page in [Path(name).resolve() for name in sys.argv[1:]] or filter(pictures, PAGES):
        draw_pictures(page)
