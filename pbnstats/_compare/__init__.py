"""Comparing methods: from scores, from fitted models, or by running a study."""
