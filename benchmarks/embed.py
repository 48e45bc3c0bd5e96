"""Make the sweep's sentence embeddings: ``python -m benchmarks.embed`` (needs sentence-transformers).

The sentences are those of the docstrings and comments in the installed Python library.
"""

import re
import sysconfig
from pathlib import Path

import numpy as np
from sentence_transformers import SentenceTransformer

from benchmarks.datasets import EMBEDDINGS


def main():
    files = sorted(Path(sysconfig.get_path("stdlib")).rglob("*.py"))
    texts = (file.read_text(errors="ignore") for file in files if "site-packages" not in file.parts)
    found = {sentence for text in texts for sentence in re.findall(r"[A-Z][a-z]+(?: [a-z,]+){4,14}", text)}
    sentences = np.random.default_rng(0).permutation(sorted(found))[:20_000].tolist()
    EMBEDDINGS.parent.mkdir(exist_ok=True)
    np.save(EMBEDDINGS, SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2").encode(sentences))


if __name__ == "__main__":
    main()
