# LightSeg's Figure 7: how many blocks should use LSPConv, at each kernel size.
# It needs days on a GPU, and --set data.path=/path/to/cityscapes
space:
  parameters:
    ratio:  {low: 0, high: 1, step: 0.1, default: 0}  # of the last 13 blocks, from the end; the paper's rate is 1 - ratio
    kernel: {choices: [5, 7, 9, 11]}
  network:
    stem: {width: 32}
    stages:
      - {width: 48, blocks: [{type: plain, stride: 2}]}
      - {width: 128, blocks: [{type: plain, stride: 2}, {type: plain, repeat: 2}]}
      - width: 256
        blocks:  # with a split of 0, an LSPBlock is the paper's NormConv block
          - {type: plain, stride: 2}
          - {type: lsp, split: 0, repeat: 12}
          - {type: lsp, split: 0, width: 320}
        replace: {ratio: $ratio, with: {type: lsp, kernel: $kernel}}
    head: {type: uphead, width: 64}
data: {format: cityscapes, size: 1024x2048}
training: {recipe: lightseg, steps: 148750}  # 400 epochs
ablation:
  vary: {ratio: [0, 0.3, 0.5, 0.7, 1], kernel: [5, 7, 9, 11]}
