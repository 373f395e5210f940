name: tiny
space:
  parameters:
    kernel: {choices: [3, 5, 7]}
    ratio: {choices: [0, 0.5, 1]}
    width: {choices: [32]}
  network:
    stem: {width: 8}
    stages:
      - {width: 16, blocks: [{type: plain, stride: 2}]}
      - width: $width
        blocks: [{type: plain, stride: 2}, {type: d, repeat: 2}]
        replace: {ratio: $ratio, with: {type: lsp, kernel: $kernel}}
    head: {type: uphead, width: 8}
data: {path: data, size: 32x48, format: camvid}
training: {steps: 3, batch: 2, precision: fp32, threads: 1}
objectives: [miou, gflops]
search: {trials: 4, confirm: 0}
