"""Each tile is compiled to the instructions that make it fast."""

import re

import numpy as np
import pytest

from nearkin import Index
from nearkin.kernels import instructions as cpu
from nearkin.kernels.cache import Cache
from nearkin.kernels.scan import scan


def wanted_instructions():
    if cpu.HAS_ARM_DOT:
        return {"euclidean": ["sdot"], "manhattan": ["uabd", "udot"], "hamming": ["cnt", "udot"]}
    if cpu.REGISTER_BITS == 128:
        pytest.skip("portable vectors ask for no particular instruction")
    return {
        "euclidean": ["vpdpbusd" if cpu.HAS_VNNI else "vpmaddubsw"],
        "manhattan": ["vpsadbw"],
        "hamming": ["vpshufb" if cpu.COUNTS_BY_TABLE else "vpopcntd"],
    }


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "hamming"])
def test_the_first_rung_is_scored_by_its_own_instructions(metric, monkeypatch):
    wanted = wanted_instructions()[metric]
    code = Index(np.eye(16), metric)._parts[0].engine.space.ladder[0]
    monkeypatch.setattr(Cache, "load_overload", lambda *_: None)  # code from the cache has no assembly
    assembly = scan._compile((code,)).library.get_asm_str()
    for instruction in wanted:
        assert len(re.findall(rf"\b{instruction}\b", assembly)) >= cpu.TILE_QUERIES * cpu.TILE_REGISTERS, instruction
