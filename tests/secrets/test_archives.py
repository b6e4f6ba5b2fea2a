"""What is read of compressed files, and what is named as not read."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import pytest

from panelkit.secrets import archives
from panelkit.secrets.archives import Unpacker

TEXT = b"some text\n" * 50


def zipped(files, method=zipfile.ZIP_DEFLATED):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def tarred(files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return data.getvalue()


def unpack(data):
    unpacker = Unpacker()
    files = {name: b"".join(chunks) for name, chunks in unpacker.files([data])}
    return files, unpacker.why_incomplete


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_nested_archives_are_read_to_the_limit_of_depth(compress):
    nested = compress(tarred({"lib/a.jar": zipped({"b.gz": compress(TEXT)})}))
    files, why = unpack(nested)
    assert (files["lib/a.jar/b.gz"], why) == (TEXT, "")
    files, why = unpack(zipped({"deep": nested, "shallow": TEXT}))
    assert (files["shallow"], why) == (TEXT, "it is packed over 4 levels deep")


def test_an_executable_jar_and_the_older_form_of_xz_are_opened():
    assert unpack(b"#!/bin/sh\nexec java -jar $0\n" + zipped({"a": TEXT}))[0]["a"] == TEXT
    assert unpack(lzma.compress(TEXT, lzma.FORMAT_ALONE)) == ({"": TEXT}, "")


def test_reading_stops_at_the_limits_of_size_and_number(monkeypatch):
    monkeypatch.setattr(archives, "MAX_BYTES", 3_000_000)
    monkeypatch.setattr(archives, "MAX_FILES", 3)
    assert unpack(gzip.compress(tarred({"a": bytes(2_900_000)})))[1] == ""
    files, why = unpack(zipped(dict.fromkeys("abc", bytes(10_000_000))))
    assert why == archives.TOO_LARGE
    assert sum(map(len, files.values())) < 5_000_000
    for pack in (zipped, tarred):
        assert unpack(pack(dict.fromkeys("abc", TEXT)))[1] == ""
        assert unpack(pack(dict.fromkeys("abcd", TEXT)))[1] == archives.TOO_MANY


def test_what_can_be_read_of_a_damaged_or_foreign_archive_is():
    assert unpack(gzip.compress(TEXT)[:-4]) == ({"": TEXT}, archives.UNREADABLE)
    for data in (zipped({"a": TEXT})[:-30], zipped({"a": TEXT}, zipfile.ZIP_BZIP2), b"7z\xbc\xaf\x27\x1c" + TEXT):
        assert unpack(data) == ({"": data}, archives.UNREADABLE)
