"""The cost-aware sampler. Imports no torch, and knows nothing of networks."""
