"""The bytes of a file, a pipe or a gzip archive, as a stream that can be read more than once."""

import gzip
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, cast

from nearkin.columns.table import TableError
from nearkin.tables.limits import check_size

BLOCK_BYTES = 1 << 20
_PIPE_MEMORY = 256 << 20  # what a pipe brings beyond this waits in a temporary file
_STANDARD_INPUT = (Path("-"), Path("/dev/stdin"))
_GZIP_START = b"\x1f\x8b"


def source_name(path: Path) -> str:
    """What messages call the file."""
    return "stdin" if path in _STANDARD_INPUT else path.name


@contextmanager
def open_content(path: Path) -> Iterator[IO[bytes]]:
    """Open a file, or standard input for ``-``. Gzip is unpacked as it is read."""
    source = source_name(path)
    with ExitStack() as stack:
        if path in _STANDARD_INPUT:
            if sys.stdin is None:
                raise TableError("'-' reads a pipe, but standard input is closed.")
            content: IO[bytes] = sys.stdin.buffer
        else:
            check_size(source, path.stat().st_size)
            content = stack.enter_context(open(path, "rb"))
        if path in _STANDARD_INPUT or not path.is_file():
            pipe, content = content, stack.enter_context(SpooledTemporaryFile(_PIPE_MEMORY))
            for block in _remaining_blocks(pipe, source):
                content.write(block)
        if first_bytes(content).startswith(_GZIP_START):
            content = cast(IO[bytes], stack.enter_context(gzip.GzipFile(fileobj=content, mode="rb")))
        try:
            yield content
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise TableError(f"{source} is a damaged or incomplete gzip file: {error}.") from None


def first_bytes(content: IO[bytes]) -> bytes:
    """Enough of the start to tell the kind of file. The stream is left at its start."""
    content.seek(0)
    start = content.read(4096)
    content.seek(0)
    return start


def blocks(content: IO[bytes], source: str) -> Iterator[bytes]:
    """The whole content, a block at a time, up to the limit of size."""
    content.seek(0)
    return _remaining_blocks(content, source)


def whole(content: IO[bytes], source: str) -> bytes:
    """The whole content at once. It is measured first, so that a file past the limit takes no memory."""
    size = sum(map(len, blocks(content, source)))
    content.seek(0)
    return content.read(size)


def _remaining_blocks(stream: IO[bytes], source: str) -> Iterator[bytes]:
    size = 0
    while block := stream.read(BLOCK_BYTES):
        size += len(block)
        check_size(source, size)
        yield block
