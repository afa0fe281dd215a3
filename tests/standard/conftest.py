from baselines.conftest import blobs, fitted, seeded  # noqa: F401
