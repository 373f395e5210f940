"""Neural architecture search for real-time semantic segmentation."""
