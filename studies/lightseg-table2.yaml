# LightSeg's Table 2, at the paper's size, which suits two cores: one block of 64 channels on a 116x116 map.
# The baseline has no block, so each variant's change in cost is that of its block. Nothing is trained.
space:
  parameters:
    blocks: {choices: [0, 1], default: 0}
    type:   {choices: [lsp, d]}
    kernel: {choices: [3, 5, 7, 11]}
  network:
    stem: {width: 64, kernel: 1}
    stages:
      - {width: 64, blocks: [{type: $type, kernel: $kernel, dilations: [1, 2], repeat: $blocks}]}
    head: {type: multiscale, width: 1, rates: [], pools: []}
data: {format: synthetic, size: 96x320}
profile: {input: 232x232}
ablation:
  seeds: 0
  variants:
    LSPBlock 3: {blocks: 1, kernel: 3}
    LSPBlock 5: {blocks: 1, kernel: 5}
    LSPBlock 7: {blocks: 1, kernel: 7}
    LSPBlock 11: {blocks: 1, kernel: 11}
    D block: {blocks: 1, type: d}
