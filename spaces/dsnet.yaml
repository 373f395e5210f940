# DSNet (Jiang, Guo and Ji). The paper gives no widths, rates or pooling scales, so ours come from
# MobileNetV2, ASPP and PSPNet. Needs a training crop of 145 or more on each side.
network:
  stem: {width: 32}
  stages:
    - {width: 16, blocks: [{type: ddm, expansion: 1}]}
    - {width: 24, blocks: [{type: ddm, stride: 2}, {type: ddm}]}
    - {width: 32, blocks: [{type: ddm, stride: 2}, {type: ddm, repeat: 2}]}
    - {width: 64, blocks: [{type: ddm, dilation: 2, repeat: 4}]}
    - {width: 96, blocks: [{type: ddm, dilation: 2, repeat: 3}]}
    - {width: 160, blocks: [{type: ddm, dilation: 4, repeat: 3}]}
    - {width: 320, blocks: [{type: ddm, dilation: 4}]}
  attention: true
  head: {type: multiscale, width: 128, rates: [6, 12, 18], pools: [1, 2, 3, 6]}
