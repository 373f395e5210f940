"""Parameters, and the architectures that their values give. Imports neither torch nor Optuna."""
