# LightSeg's Table 3 for two cores: it against RegSeg, the baseline. `lspsearch erf` then draws its Figure 11.
space: regseg-cpu
data: {format: camvid, size: 180x240}
ablation:
  variants: {LightSeg: {space: lightseg-cpu}}
