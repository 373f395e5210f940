# DSNet without each of its parts, on SUN RGB-D. The paper gives no image size or batch, so those are ours.
# It needs days on a GPU, and --set data.path=/path/to/sunrgbd
space: dsnet-full
data: {format: sunrgbd, size: 480x640}
training: {recipe: dsnet}
ablation:
  variants:
    no dilation: {dilation: 1, late_dilation: 1}
    no attention: {attention: false}
    no multi-scale module: {rates: [], pools: []}
    no auxiliary losses: {training.aux_loss: []}
    no boundary weights: {training.boundary_weight: 1}
