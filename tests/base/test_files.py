import codecs
import os

import pytest

from muxdesk.base.files import decode_text, write_atomically

TEXT = "café = 1\nnaïve = 2\n"


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode(),
        codecs.BOM_UTF8 + TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        TEXT.encode("utf-16"),
        TEXT.encode("utf-16-le"),
        TEXT.encode("utf-16-be"),
        TEXT.encode("utf-32"),
        TEXT.encode("latin-1"),
    ],
)
def test_every_way_of_saving_a_file_reads_the_same(data):
    assert decode_text(data) == TEXT


CODE = "import os\n\ndef main(argv):\n    return run(argv)\n" * 30


@pytest.mark.parametrize("form", ["{}\n", CODE + 'label.set_text("{}", wait=True)\n' + CODE])
@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("こんにちは、世界。設定を読み込みます。", "shift_jis"),
        ("こんにちは、世界。設定を読み込みます。", "euc_jp"),
        ("名前", "shift_jis"),
        ("读取配置文件并返回结果。", "gbk"),
        ("你好世界", "gbk"),
        ("讀取設定檔並傳回結果。", "big5"),
        ("설정 파일을 읽습니다", "euc_kr"),
        ("Привет, мир! Читаем файл настроек.", "cp1251"),
        ("Привет, мир! Читаем файл настроек.", "koi8_r"),
        ("Καλημέρα κόσμε, διαβάζουμε το αρχείο", "cp1253"),
        ("Größe für Müller – 5 €", "cp1252"),
        ("élève déjà été créé", "cp1252"),
        ("déjà vu, créé à l’été", "cp1252"),
        ("perché è così", "cp1252"),
        ("Ошибка", "cp1251"),
        ("Ανάγνωση ρυθμίσεων", "cp1253"),
        ("10 µs °C", "cp1252"),
        ("© 2003", "cp1252"),
        ("hello = こんにちは、世界。", "utf-16-le"),
    ],
)
def test_a_legacy_encoding_is_read_also_where_code_surrounds_it(form, text, encoding):
    assert decode_text(form.format(text).encode(encoding)) == form.format(text)


@pytest.mark.parametrize("text", ["こんにちは café\n", "Привет, мир\n" * 50, "é\n", "\ufeffa\n"])
def test_stray_bytes_do_not_garble_the_utf_8_around_them(text):
    decoded = decode_text(text.encode() + b"# \xa9 2003 M\xfcller\n")
    assert decoded == text.removeprefix("\ufeff") + "# © 2003 Müller\n"


def test_a_write_through_a_symlink_keeps_the_link(tmp_path):
    (tmp_path / "real").write_text("old")
    (tmp_path / "link").symlink_to("real")
    write_atomically(tmp_path / "link", b"new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_text() == "new"


def test_a_failed_write_leaves_nothing_behind(tmp_path):
    (tmp_path / "folder").mkdir()
    with pytest.raises(IsADirectoryError):
        write_atomically(tmp_path / "folder", b"new")
    assert os.listdir(tmp_path) == ["folder"]
