"""Provide the baseline implementations that the product is benchmarked against."""
