"""scikit-learn's own neighbours classes by name, which stay the same under ``patch_sklearn``."""

from typing import Any

from sklearn import neighbors

ORIGINALS: dict[str, Any] = {name: getattr(neighbors, name) for name in neighbors.__all__}
