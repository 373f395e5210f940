network:
  stem: {width: 8}
  stages:
    - {width: 16, blocks: [{type: plain, stride: 2}]}
    - {width: 16, blocks: [{type: plain, stride: 2}, {type: d}]}
  head: {type: uphead, width: 8}
