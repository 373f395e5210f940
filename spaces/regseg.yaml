# RegSeg (Gao, 2021). Needs a training crop of 225 or more on each side.
network:
  stem: {width: 32}
  stages:
    - {width: 48, blocks: [{type: d, stride: 2}]}
    - {width: 128, blocks: [{type: d, stride: 2}, {type: d, repeat: 2}]}
    - width: 256
      blocks:
        - {type: d, stride: 2}
        - {type: d}
        - {type: d, dilations: [1, 2]}
        - {type: d, dilations: [1, 4], repeat: 4}
        - {type: d, dilations: [1, 14], repeat: 6}
        - {type: d, dilations: [1, 14], width: 320}
  head: {type: uphead, width: 64}
