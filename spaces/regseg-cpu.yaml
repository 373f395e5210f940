# regseg at half the width and about half the depth, with dilations scaled to a 160x224 crop.
network:
  stem: {width: 16}
  stages:
    - {width: 32, blocks: [{type: d, stride: 2}]}
    - {width: 64, blocks: [{type: d, stride: 2}, {type: d}]}
    - width: 128
      blocks:
        - {type: d, stride: 2}
        - {type: d}
        - {type: d, dilations: [1, 2], repeat: 2}
        - {type: d, dilations: [1, 4], repeat: 2}
        - {type: d, dilations: [1, 4], width: 160}
  head: {type: uphead, width: 32}
