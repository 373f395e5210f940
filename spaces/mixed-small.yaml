# LightSeg's, RegSeg's and DSNet's blocks and heads, chosen block by block, at a size for a CPU.
# Fits a training crop of 65 or more on each side.
parameters:
  type:      {choices: [plain, d, lsp, ddm], default: lsp, per_block: true}
  dilation:  {choices: [1, 2, 4], default: 2, per_block: true}   # of d and ddm blocks
  split:     {choices: [0, 0.5, 1], default: 0.5}                # of lsp blocks
  depth:     {low: 2, high: 6, default: 4}
  width:     {choices: [64, 96, 128], default: 96}
  middle_type: {choices: [plain, d, lsp, ddm], default: plain}
  attention: {choices: [false, true], default: false}
  head:      {choices: [uphead, multiscale], default: uphead}
  head_width: {choices: [16, 32, 48], default: 32}
network:
  stem: {width: 16}
  stages:
    - {width: 32, blocks: [{type: plain, stride: 2}]}
    - {width: 64, blocks: [{type: plain, stride: 2}, {type: $middle_type, expansion: 2}]}
    - width: $width
      blocks:
        - {type: plain, stride: 2}
        # A block takes only the settings of its own type.
        - {type: $type, dilations: [1, $dilation], dilation: $dilation, split: $split, expansion: 2, repeat: $depth}
  attention: $attention
  head: {type: $head, width: $head_width, rates: [2, 4]}
