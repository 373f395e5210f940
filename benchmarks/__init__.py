"""Measurements that are too slow or too noisy for tests. The last line of each is JSON."""
