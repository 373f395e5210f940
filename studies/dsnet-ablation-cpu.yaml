# DSNet without each of its parts, for two cores, on CamVid.
space: dsnet-small
data: {format: camvid, size: 180x240}
training: {aux_loss: [0.4, 0.6], boundary_weight: 2}
ablation:
  seeds: 6
  variants:
    no dilation: {dilation: 1}
    no attention: {attention: false}
    no multi-scale module: {rates: [], pools: []}
    no auxiliary losses: {training.aux_loss: []}
    no boundary weights: {training.boundary_weight: 1}
