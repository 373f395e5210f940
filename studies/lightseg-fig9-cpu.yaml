# LightSeg's Figure 9 for two cores: the same 13 blocks, narrower, on CamVid.
space:
  parameters:
    start:  {low: 1, high: 9, default: 1}  # among the last 13 blocks
    length: {choices: [0, 5], default: 5}
    kernel: {choices: [5, 7, 9]}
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
        replace: {length: $length, start: $start, with: {type: lsp, kernel: $kernel}}
    head: {type: uphead, width: 32}
data: {format: camvid, size: 180x240}
ablation:
  vary: {start: [1, 4, 7], kernel: [5, 7, 9]}
  variants: {no LSPConv: {length: 0}}
  seeds: 5
