# lightseg-base at half the width and about half the depth, for CPU studies with a 160x224 crop.
network:
  stem: {width: 16}
  stages:
    - {width: 32, blocks: [{type: plain, stride: 2}]}
    - {width: 64, blocks: [{type: plain, stride: 2}, {type: plain}]}
    - width: 128
      blocks:
        - {type: plain, stride: 2}
        - {type: lsp, kernel: 5}
        - {type: lsp, kernel: 7, repeat: 2}
        - {type: lsp, kernel: 11, repeat: 2}
        - {type: lsp, kernel: 11, width: 160}
  head: {type: uphead, width: 32}
