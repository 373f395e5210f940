# dsnet made narrow and shallow, with rates scaled to a 160x224 crop.
network:
  stem: {width: 16}
  stages:
    - {width: 16, blocks: [{type: ddm, stride: 2, expansion: 1}]}
    - {width: 32, blocks: [{type: ddm, stride: 2, expansion: 3}, {type: ddm, expansion: 3}]}
    - {width: 48, blocks: [{type: ddm, dilation: 2, expansion: 3, repeat: 2}]}
    - {width: 64, blocks: [{type: ddm, dilation: 4, expansion: 3, repeat: 2}]}
  attention: true
  head: {type: multiscale, width: 48, rates: [2, 4, 6], pools: [1, 2, 3, 6]}
