"""The package as a guest in a process, and the examples in its manual."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tare
from fixtures import BARK, BERT, LLAMA, ROOT

EXAMPLES = ROOT / "bindings/python/examples"


def python(*words, **options):
    done = subprocess.run(
        [sys.executable, *words], capture_output=True, text=True, check=False, **options
    )
    assert done.returncode == 0, done.stderr
    return done


def test_a_moved_package_finds_its_plugins_and_is_silent(tmp_path):
    place = tmp_path / "déjà vu"
    shutil.copytree(Path(tare.__file__).parent, place / "tare")
    program = f"""
import tare
sequence = tare.Sequence(tare.Model({str(LLAMA)!r}))
next(sequence.prompt("in"))  # and it is still open at the exit
print(*[each.path for each in tare.Runtime().plugins if each.name == "cpu"])
"""
    done = python("-c", program, cwd="/", env=os.environ | {"PYTHONPATH": str(place)})
    assert (done.stdout, done.stderr) == (f"{place}/tare/lib/tare/libtare-cpu.so\n", "")


def test_numpy_keeps_its_own_openblas_and_threads():
    program = f"""
import numpy, tare, threadpoolctl
threadpoolctl.threadpool_limits(2)
before = threadpoolctl.threadpool_info()
model = tare.Model({str(LLAMA)!r}, tare.Runtime(devices="blas"))
tare.Sequence(model).evaluate(range(64))
assert model.plan.nodes["blas"] > 0
assert before[0]["num_threads"] == 2 and threadpoolctl.threadpool_info() == before
assert (numpy.ones((300, 300)) @ numpy.ones((300, 300)) == 300).all()
"""
    python("-c", program)


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.name)
def test_an_example_runs(example, tmp_path):
    chatty = shutil.copytree(LLAMA, tmp_path / "chatty")
    (chatty / "chat_template.jinja").write_text(
        "{% for m in messages %}{{ m.content }}{% endfor %}"
    )
    assert python(example, chatty, BERT, BARK, cwd=tmp_path).stdout


def test_the_manual_quotes_the_examples():
    code = "".join(path.read_text() for path in EXAMPLES.glob("*.py"))
    pages = "".join(path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
    blocks = re.findall(r"```python\n(.*?)```", pages, flags=re.DOTALL)
    assert blocks and [block for block in blocks if block not in code] == []
