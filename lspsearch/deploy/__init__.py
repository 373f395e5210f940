"""From a chosen network to a model on a device: full training, evaluation, prediction and export."""
