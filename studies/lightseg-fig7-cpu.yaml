# LightSeg's Figure 7 for two cores: the same 13 blocks, narrower, on CamVid.
space:
  parameters:
    ratio:  {low: 0, high: 1, step: 0.1, default: 0}  # of the last 13 blocks, from the end; the paper's rate is 1 - ratio
    kernel: {choices: [5, 7, 9, 11]}
  network:
    stem: {width: 16}
    stages:
      - {width: 32, blocks: [{type: plain, stride: 2}]}
      - {width: 64, blocks: [{type: plain, stride: 2}, {type: plain}]}
      - width: 96
        blocks:  # with a split of 0, an LSPBlock is the paper's NormConv block
          - {type: plain, stride: 2}
          - {type: lsp, split: 0, repeat: 12}
          - {type: lsp, split: 0, width: 128}
        replace: {ratio: $ratio, with: {type: lsp, kernel: $kernel}}
    head: {type: uphead, width: 32}
data: {format: camvid, size: 180x240}
ablation:
  vary: {ratio: [0, 0.3, 0.7, 1], kernel: [5, 7, 11]}
  seeds: 5
