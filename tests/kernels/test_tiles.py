"""Each tile is compiled to the instructions that make it fast."""

import re

import numba
import numpy as np
import pytest

from nearkin import Index
from nearkin.kernels import instructions as cpu
from nearkin.kernels.scan import Chosen, Pairs, scan
from nearkin.search.plans import Route
from nearkin.search.scratch import new_work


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
def test_the_first_rung_is_scored_by_its_own_instructions(metric):
    wanted = wanted_instructions()[metric]
    rung = Index(np.eye(16), metric).force(Route("filter"))._parts[0].engine.planner.ladder.filter(0)
    work = new_work(rung.sizes(1), 1)
    pairs = Pairs(rung.sieve.code, work.words, rung.panels, rung.sieve.numbers)
    types = tuple(map(numba.typeof, (pairs, Chosen(work.everyone, 0, 0), (0, 0), work.held, work.found, ())))
    scan.compile(types)
    assembly = scan.inspect_asm(types)
    for instruction in wanted:
        assert len(re.findall(rf"\b{instruction}\b", assembly)) >= cpu.TILE_QUERIES * cpu.TILE_REGISTERS, instruction
