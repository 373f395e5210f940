# DSNet at full size. Fits a training crop of 289 or more on each side.
parameters:
  kernel:    {choices: [3, 5], default: 3}
  dilation:  {choices: [1, 2, 4], default: 2, per_block: true}
  late_dilation: {choices: [2, 4, 8], default: 4, per_block: true}
  expansion: {choices: [3, 4, 6], default: 6}
  depth:     {low: 1, high: 4, default: 3}   # of the 96-wide stage and the next
  width:     {choices: [128, 160, 192], default: 160}
  last_width: {choices: [192, 256, 320], default: 320}
  attention: {choices: [true, false], default: true}
  rates:     {choices: [[], [3, 6, 9], [6, 12, 18], [12, 24, 36]], default: [6, 12, 18]}
  pools:     {choices: [[], [1], [1, 2, 3, 6]], default: [1, 2, 3, 6]}
  head_width: {choices: [64, 128, 192], default: 128}
network:
  stem: {width: 32}
  stages:
    - {width: 16, blocks: [{type: ddm, expansion: 1}]}
    - {width: 24, blocks: [{type: ddm, stride: 2, expansion: $expansion}, {type: ddm, expansion: $expansion}]}
    - {width: 32, blocks: [{type: ddm, stride: 2, expansion: $expansion}, {type: ddm, expansion: $expansion, repeat: 2}]}
    - {width: 64, blocks: [{type: ddm, kernel: $kernel, dilation: $dilation, expansion: $expansion, repeat: 4}]}
    - {width: 96, blocks: [{type: ddm, kernel: $kernel, dilation: $dilation, expansion: $expansion, repeat: $depth}]}
    - {width: $width, blocks: [{type: ddm, kernel: $kernel, dilation: $late_dilation, expansion: $expansion, repeat: $depth}]}
    - {width: $last_width, blocks: [{type: ddm, kernel: $kernel, dilation: $late_dilation, expansion: $expansion}]}
  attention: $attention
  head: {type: multiscale, width: $head_width, rates: $rates, pools: $pools}
