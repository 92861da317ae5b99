"""Procedures shared by the methods: fitting, the choice of k, the bootstrap."""
