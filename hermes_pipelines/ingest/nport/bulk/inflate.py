"""Read a zip member with ISA-L, which inflates about four times as fast as `zipfile`'s zlib."""

import copy
import io
import zipfile
from typing import IO, Any

from isal import igzip_lib, isal_zlib

_READ_BYTES = 1024**2


def open_zip_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    """Open `member` for reading, enforcing its declared size and checking its CRC at the end."""
    if member.compress_type == zipfile.ZIP_STORED:
        return archive.open(member)
    raw_member = copy.copy(member)
    raw_member.compress_type, raw_member.file_size = zipfile.ZIP_STORED, member.compress_size
    del raw_member.CRC  # the CRC applies to the inflated bytes
    return io.BufferedReader(_InflatingReader(archive.open(raw_member), member))


class _InflatingReader(io.RawIOBase):
    def __init__(self, deflated: IO[bytes], member: zipfile.ZipInfo) -> None:
        self._deflated, self._member = deflated, member
        self._inflater = igzip_lib.IgzipDecompressor()
        self._inflated_bytes = self._crc = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._inflate_block(min(len(buffer), _READ_BYTES))
        self._inflated_bytes, self._crc = (
            self._inflated_bytes + len(data),
            isal_zlib.crc32(data, self._crc),
        )
        if self._inflated_bytes > self._member.file_size:
            raise zipfile.BadZipFile("it exceeds its declared size")
        if not data and self._crc != self._member.CRC:
            raise zipfile.BadZipFile("its checksum is wrong")
        buffer[: len(data)] = data
        return len(data)

    def _inflate_block(self, max_bytes: int) -> bytes:
        while not self._inflater.eof:
            needs_input = self._inflater.needs_input
            compressed = self._deflated.read(_READ_BYTES) if needs_input else b""
            try:
                if data := self._inflater.decompress(compressed, max_bytes):
                    return data
            except igzip_lib.IsalError as error:  # type: ignore[misc]
                raise zipfile.BadZipFile(error) from None
            if needs_input and not compressed and not self._inflater.eof:
                raise zipfile.BadZipFile("it is truncated")
        return b""
