# DSNet at a size for a CPU. Fits a training crop of 97 or more on each side.
parameters:
  kernel:    {choices: [3, 5], default: 3}
  dilation:  {choices: [1, 2, 4], default: 2, per_block: true}
  expansion: {choices: [2, 3, 4], default: 3}
  depth:     {low: 1, high: 3, default: 2}   # of each of the two dilated stages
  width:     {choices: [32, 48], default: 48}
  last_width: {choices: [48, 64, 80], default: 64}
  attention: {choices: [true, false], default: true}
  rates:     {choices: [[], [2], [2, 4, 6], [4, 8, 12]], default: [2, 4, 6]}
  pools:     {choices: [[], [1], [1, 2, 3, 6]], default: [1, 2, 3, 6]}
  head_width: {choices: [32, 48, 64], default: 48}
network:
  stem: {width: 16}
  stages:
    - {width: 16, blocks: [{type: ddm, stride: 2, expansion: 1}]}
    - {width: 32, blocks: [{type: ddm, stride: 2, expansion: $expansion}, {type: ddm, expansion: $expansion}]}
    - {width: $width, blocks: [{type: ddm, kernel: $kernel, dilation: $dilation, expansion: $expansion, repeat: $depth}]}
    - {width: $last_width, blocks: [{type: ddm, kernel: $kernel, dilation: $dilation, expansion: $expansion, repeat: $depth}]}
  attention: $attention
  head: {type: multiscale, width: $head_width, rates: $rates, pools: $pools}
