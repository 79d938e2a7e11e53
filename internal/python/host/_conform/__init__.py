"""Serves a Python function to conform over the engine protocol."""
