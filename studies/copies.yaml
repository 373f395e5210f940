# One network against copies of itself on other seeds. A sound method finds no effect.
space: regseg-cpu
data: {format: camvid, size: 180x240}
ablation:
  vary: {seed: [100, 200, 300, 400, 500]}
