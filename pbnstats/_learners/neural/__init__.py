"""Neural networks. Importing this package imports PyTorch."""

try:
    import torch  # noqa: F401
except ImportError as error:
    raise ImportError(
        "Neural networks need PyTorch. Install it with `pip install torch`, or with "
        "`pip install '.[torch]'` in the pbnstats folder."
    ) from error
