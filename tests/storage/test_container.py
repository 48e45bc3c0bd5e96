import errno
import hashlib
import json
import pickle
import signal
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import nearkin
from nearkin.storage import ModelFileError, container


@pytest.fixture
def path(tmp_path):
    nearkin.save(nearkin.Index(np.arange(12.0).reshape(4, 3), feature_weights=[1, 2, 3]), tmp_path / "model")
    return tmp_path / "model"


def test_safetensors_reads_what_we_write(tmp_path):
    arrays = {name: np.arange(6).astype(name).reshape(2, 3).T for name in ["?", "i1", ">i4", "u2", "f2", "f4", ">f8"]}
    arrays |= {"empty": np.zeros((3, 0)), "scalar": np.array(1.5)}
    with open(tmp_path / "arrays", "wb") as file:
        container.write_arrays(file, arrays)
    for read in load_file(tmp_path / "arrays"), container.read_arrays(str(tmp_path / "arrays")):
        for name, array in arrays.items():
            np.testing.assert_array_equal(read[name], array.astype(array.dtype.newbyteorder("=")), strict=True)


def test_the_checksum_is_sha256_of_all_before_it(path):
    assert path.read_bytes()[-32:] == hashlib.sha256(path.read_bytes()[:-32]).digest()


def test_a_flipped_bit_in_any_byte_is_noticed(path):
    whole = path.read_bytes()
    for position in range(len(whole)):
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 1 << position % 8]) + whole[position + 1 :])
        with pytest.raises(ModelFileError):
            nearkin.load(path)


def test_a_file_of_any_other_length_is_noticed(path):
    whole = path.read_bytes()
    for length in [*range(len(whole)), len(whole) + 1]:
        path.write_bytes((whole + b"\n")[:length])
        with pytest.raises(ModelFileError, match="cut"):
            nearkin.load(path)


def test_a_newer_format_asks_for_an_upgrade(path):
    path.write_bytes(path.read_bytes().replace(b'"nearkin":"2"', b'"nearkin":"3"'))
    with pytest.raises(ModelFileError, match=r"newer nearkin.*version is 3.*Upgrade"):
        nearkin.load(path)


def test_other_files_are_named_as_such(path):
    path.write_text("a,b\n1,2\n")
    with pytest.raises(ModelFileError, match="not a nearkin model"):
        nearkin.load(path)
    save_file({"weights": np.ones(3)}, path)
    with pytest.raises(ModelFileError, match="not a nearkin model"):
        nearkin.load(path)
    path.write_bytes(pickle.dumps([1]))
    with pytest.raises(ModelFileError, match="pickle"):
        nearkin.load(path)
    with pytest.raises(FileNotFoundError):
        nearkin.load(path.with_name("absent"))


@pytest.mark.parametrize(
    ("dtype", "shape", "end"),
    [("F64", [2**40], 8), ("F64", [1], 2**40), ("F64", [2**40, 0], 0), ("BF16", [4], 8), ("C64", [1], 8),
     ("F8_E4M3", [8], 8), ("F4", [16], 8), ("U8", [1] * 100 + [8], 8), ("O", [1], 8), ("F64", [-1], 8)],
)  # fmt: skip
def test_an_impossible_header_with_a_right_checksum(path, dtype, shape, end):
    entries = {
        "__metadata__": {"nearkin": "1"},
        "0": {"dtype": dtype, "shape": shape, "data_offsets": [0, end]},
        "checksum": {"dtype": "U8", "shape": [32], "data_offsets": [end, end + 32]},
    }
    header = json.dumps(entries, separators=(",", ":")).encode()
    body = len(header).to_bytes(8, "little") + header + bytes(min(end, 8))
    path.write_bytes(body + hashlib.sha256(body).digest())
    with pytest.raises(ModelFileError, match="damaged"):
        container.read_arrays(str(path))


SAVE_PAST_A_LIMIT = """
import resource, signal, sys
import numpy as np, nearkin
index, save = nearkin.Index(np.ones((20_000, 3))), nearkin.save
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[2]))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
try:
    save(index, sys.argv[1])
except OSError as error:
    print(error.errno, error.filename)
"""


def save_past_a_limit(path, handler):
    """The system lets the file grow so far, and then either fails the write or kills the process."""
    pytest.importorskip("resource")
    command = [sys.executable, "-c", SAVE_PAST_A_LIMIT, path, handler]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


def test_a_full_disk_leaves_the_old_file_whole(path):
    old = path.read_bytes()
    assert save_past_a_limit(path, "SIG_IGN").stdout.strip() == f"{errno.EFBIG} {path}"
    assert path.read_bytes() == old
    assert list(path.parent.iterdir()) == [path]


def test_a_process_killed_during_a_save_leaves_the_old_file_whole(path):
    old = path.read_bytes()
    assert save_past_a_limit(path, "SIG_DFL").returncode == -signal.SIGXFSZ
    assert path.read_bytes() == old
    assert [draft.stat().st_size for draft in path.parent.glob(".model.*.tmp")] == [100_000]
    nearkin.save(nearkin.Index(np.ones((7, 1))), path)
    assert len(nearkin.load(path)) == 7
