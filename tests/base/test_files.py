import codecs
import os

import pytest

from muxdesk.base.files import decode_text, detect_encoding, read_configuration, write_atomically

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
    ],
)
def test_every_way_of_saving_a_file_reads_the_same(data):
    assert decode_text(data) == TEXT


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("こんにちは、世界。設定を読み込みます。", "shift_jis"),
        ("こんにちは、世界。設定を読み込みます。", "euc_jp"),
        ("读取配置文件并返回结果。", "gbk"),
        ("讀取設定檔並傳回結果。", "big5"),
        ("설정 파일을 읽습니다", "euc_kr"),
        ("Привет, мир! Читаем файл настроек.", "cp1251"),
        ("Привет, мир! Читаем файл настроек.", "koi8_r"),
        ("Καλημέρα κόσμε, διαβάζουμε το αρχείο", "cp1253"),
        ("Größe für Müller – 5 €", "cp1252"),
    ],
)
def test_a_legacy_encoding_is_read_and_counts_as_a_guess(text, encoding):
    assert decode_text(text.encode(encoding)) == text
    assert detect_encoding(text.encode(encoding)).is_guess
    assert not detect_encoding(text.encode()).is_guess


def test_a_huge_file_is_refused_as_configuration_without_being_read(tmp_path):
    with open(tmp_path / "models.toml", "wb") as file:
        file.truncate(5 << 30)
    with pytest.raises(OSError, match="larger than 4 MiB"):
        read_configuration(tmp_path / "models.toml")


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
