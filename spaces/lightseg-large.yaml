# LightSeg-Large (Lei et al., 2023), as we read the paper: see docs/networks.md.
network:
  stem: {width: 32}
  stages:
    - {width: 64, blocks: [{type: plain, stride: 2}]}
    - {width: 128, blocks: [{type: plain, stride: 2}, {type: plain, repeat: 2}]}
    - width: 256
      blocks:
        - {type: plain, stride: 2}
        - {type: lsp, kernel: 5, repeat: 2}
        - {type: lsp, kernel: 7, repeat: 4}
        - {type: lsp, kernel: 11, repeat: 6}
        - {type: lsp, kernel: 11, width: 512}
  head: {type: uphead, width: 128}
