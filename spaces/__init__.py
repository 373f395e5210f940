"""Presets and spaces. This file lets the folder ship in the wheel as lspsearch.spaces."""
