"""The fitting functions, the one internal `fit`, and the results that it returns."""
