# LightSeg's Table 3: its encoder against RegSeg's, under one decoder. `lspsearch erf` then draws its Figure 11.
# It needs days on a GPU, and --set data.path=/path/to/cityscapes
space: regseg
data: {format: cityscapes, size: 1024x2048}
training: {recipe: lightseg, steps: 148750}  # 400 epochs
ablation:
  variants: {LightSeg: {space: lightseg-base}}
