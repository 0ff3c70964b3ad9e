"""Benchmarks: `python -m bench configs/NAME.toml`."""
