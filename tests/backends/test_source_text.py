"""The text of kernel sources, which names prebuilt libraries."""

import pytest

from _opdock_backends.sources import read

TEXT = "// café \f\x85\u2028\nOD_ELEMENTWISE(x)\n\n"


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_it_is_the_same_however_it_was_saved(tmp_path, encoding, ending):
    (tmp_path / "a.c").write_text(TEXT, encoding, newline=ending)
    assert read(tmp_path / "a.c") == TEXT


def test_a_comment_in_an_8_bit_encoding_does_no_harm(tmp_path):
    (tmp_path / "a.c").write_text("// café\nint x;\n", "cp1252")
    assert read(tmp_path / "a.c") == "// caf\ufffd\nint x;\n"
