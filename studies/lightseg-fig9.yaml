# LightSeg's Figure 9: where five LSPBlocks in a row should stand, at each kernel size.
# It needs days on a GPU, and --set data.path=/path/to/cityscapes
space:
  parameters:
    start:  {low: 1, high: 9, default: 1}  # among the last 13 blocks
    length: {choices: [0, 5], default: 5}
    kernel: {choices: [5, 7, 9]}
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
        replace: {length: $length, start: $start, with: {type: lsp, kernel: $kernel}}
    head: {type: uphead, width: 64}
data: {format: cityscapes, size: 1024x2048}
training: {recipe: lightseg, steps: 148750}  # 400 epochs
ablation:
  vary: {start: [1, 2, 3, 4, 5, 6, 7], kernel: [5, 7, 9]}
  variants: {no LSPConv: {length: 0}}
