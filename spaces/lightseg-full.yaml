# LightSeg at the paper's size. Fits a training crop of 225 or more on each side.
parameters:
  kernel:   {choices: [3, 5, 7, 9, 11], default: 7, per_block: true}
  split:    {choices: [0.25, 0.5, 0.75], default: 0.5}   # share of LSPConv's channels on the kx1, 1xk path
  ratio:    {low: 0, high: 1, step: 0.1, default: 0.7}   # share of the last stage's blocks that use LSPConv
  start:    {low: 1, high: 7, default: 1}                # first of them, counted from 1
  dilation: {choices: [1, 2, 4, 8, 14], default: 1, per_block: true}  # of the other blocks
  depth:    {low: 6, high: 14, default: 12}              # before the last block, which widens
  width:    {choices: [192, 256, 320], default: 256}
  last_width:  {choices: [320, 512], default: 320}
  early_width: {choices: [48, 64], default: 48}
  head_width:  {choices: [64, 128], default: 64}
network:
  stem: {width: 32}
  stages:
    - {width: $early_width, blocks: [{type: plain, stride: 2}]}
    - {width: 128, blocks: [{type: plain, stride: 2}, {type: plain, repeat: 2}]}
    - width: $width
      blocks:
        - {type: plain, stride: 2}
        - {type: d, dilations: [1, $dilation], repeat: $depth}
        - {type: d, dilations: [1, $dilation], width: $last_width}
      replace: {ratio: $ratio, start: $start, with: {type: lsp, kernel: $kernel, split: $split}}
  head: {type: uphead, width: $head_width}
