"""Compiled sparse, SIMD and low-rank helpers."""
