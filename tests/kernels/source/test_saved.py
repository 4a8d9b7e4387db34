"""A file reads as its clean twin, however an editor, a chat or a notebook saved it."""

import json

import pytest

from tests.support.kernels import DATA, NAIVE, diagnose, job
from tilescope.kernels.judge.verdict import Case
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.source.c.text import cuda_c_in
from tilescope.kernels.source.saved import code_in_file, headers_of, line_label

SOUND = (DATA / "sound.cu").read_text()
WRONG = SOUND.replace("acc +=", "acc =")


def notebook(*sources):
    cells = [{"cell_type": "code", "source": source} for source in sources]
    return code_in_file("k.ipynb", json.dumps({"cells": cells}).encode())


@pytest.mark.parametrize("code", [SOUND, NAIVE, "#define T 16\n"], ids=["c", "numba", "short"])
@pytest.mark.parametrize(
    "encoding, comment",
    [
        ("utf-8", "encoding: row-major"),
        ("utf-8", "B is Bᵀ, 矩阵"),
        ("utf-8-sig", "größe"),
        ("utf-16", "größe"),
        ("utf-32", "größe"),
        ("cp1252", "Übung 3 – it’s\u00a0mine"),
        ("cp1252", "é"),
    ],
)
def test_an_encoding_reads_as_the_text_that_was_saved(code, encoding, comment):
    text = f"// {comment}\n{code}"
    assert code_in_file("k.cu", text.replace("\n", "\r\n").encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["cp1251", "gbk", "shift_jis", "big5", "euc_kr"])
def test_another_code_page_leaves_the_code_whole(encoding):
    assert code_in_file("k.cu", f"// 行列乘法 сумма\n{SOUND}".encode(encoding, "ignore")).endswith(
        f"\n{SOUND}"
    )


def test_a_file_that_is_not_text_is_refused():
    with pytest.raises(Refusal, match="not a text file"):
        code_in_file("k.cu", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0")


@pytest.mark.parametrize("code", [SOUND, NAIVE], ids=["c", "numba"])
@pytest.mark.parametrize("fence", ["```", "````", "~~~"])
def test_of_markdown_only_the_code_is_read_and_it_keeps_its_lines(code, fence):
    chat = f"It's a `__global__`:\n{fence}x\n{code}{fence}\nRun:\n```\nnvcc k.cu -o k\n```\n"
    assert code_in_file("k.txt", chat.encode()).rstrip() == f"\n\n{code}".rstrip()


def test_a_fence_in_a_docstring_does_not_make_a_file_markdown():
    text = f'"""Use it so:\n```\ni = cuda.grid(1)\n```\n"""\n{NAIVE}'
    assert code_in_file("k.py", text.encode()) == text


@pytest.mark.parametrize("magic, code", [("%%cuda", SOUND), ("%%writefile k.py", NAIVE)])
def test_colabs_download_as_a_script_is_read(magic, code):
    cell = "".join(f"# {line}\n" for line in f"{magic}\n{code}".splitlines())
    marker = "# Commented out IPython magic to ensure Python compatibility."
    script = f'"""Lab.ipynb"""\n\n{marker}\n{cell}\n!nvcc k.cu\n'
    assert diagnose(job(code_in_file("lab.py", script.encode()), block=None)).correct


def test_a_notebook_is_known_by_its_contents():
    cells = json.dumps({"cells": [{"cell_type": "code", "source": NAIVE}]}).encode()
    assert code_in_file("lab.ipynb.txt", cells) == code_in_file("lab.ipynb", cells)


def test_pasted_numba_is_unwrapped_too():
    assert diagnose(job(f"Here it is:\n```python\n{NAIVE}```\nGood luck!")).correct


@pytest.mark.parametrize("wrapped", ["```cuda\n{}```", "%%writefile k.cu\n{}!nvcc k.cu"])
def test_pasted_c_is_unwrapped_too(wrapped):
    assert cuda_c_in(wrapped.format(SOUND)).rstrip() == f"\n{SOUND}".rstrip()


@pytest.mark.parametrize("magic", ["%%writefile k.cu", "%%cuda", "%%cu", "%%cuda --name k.cu"])
def test_a_colab_cell_is_read_and_its_lines_are_named_as_the_cell_has_them(magic):
    text = notebook("import os", f"{magic}\n{WRONG}", "!nvcc k.cu")
    [mine], [twin] = diagnose(job(text)).errors, diagnose(job(WRONG)).errors
    assert mine.kind == twin.kind
    assert line_label(mine.line, text) == f"cell 2, line {twin.line + 1}"


def test_a_later_cell_replaces_an_earlier_attempt_and_a_header_cell_counts():
    header = "%%writefile zero.h\n#define ZERO 0.0f"
    mended = '%%cuda\n#include "zero.h"\n' + SOUND.replace("0.0f", "ZERO")
    assert diagnose(job(notebook(header, f"%%cuda\n{WRONG}", mended))).correct


def test_each_program_in_a_notebook_keeps_its_own_constants():
    def program(name, start):
        code = SOUND.replace("matmul", name).replace("0.0f", "START")
        return f"%%writefile {name}.cu\nconst float START = {start};\n{code}int main() {{}}"

    text = notebook(program("wrong", 1), program("right", 0))
    verdicts = Case(job(text)).file_verdict(with_fix=False).verdicts
    assert [verdict.outcome for verdict in verdicts] == ["fail", "pass"]


def test_a_flood_of_blank_lines_is_not_searched_again_from_each(tmp_path):
    """With a pattern that starts `^\\s*`, each of these takes minutes."""
    assert headers_of(tmp_path / "k.cu", "\n" * 900_000 + SOUND) == ()
    assert cuda_c_in("\n" * 98_000 + SOUND)
