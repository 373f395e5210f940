"""What a network costs: parameters, operations and latency."""
