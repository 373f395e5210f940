# Name the data with --set data.path=FOLDER
name: example-ablation
space:
  parameters:
    ratio: {low: 0, high: 1, step: 0.1, default: 0}
    kernel:
      choices: [5, 7, 9, 11]
  network:
    stem: {width: 16}
    stages:
    - width: 32
      blocks:
      - {type: plain, stride: 2}
    - width: 64
      blocks:
      - {type: plain, stride: 2}
      - {type: plain}
    - width: 96
      blocks:
      - {type: plain, stride: 2}
      - {type: lsp, split: 0, repeat: 12}
      - {type: lsp, split: 0, width: 128}
      replace:
        ratio: $ratio
        with: {type: lsp, kernel: $kernel}
    head: {type: uphead, width: 32}
data: {format: camvid, size: 180x240}
ablation:
  vary:
    ratio: [0, 0.3, 0.7, 1]
    kernel: [5, 7, 11]
  seeds: 5
training: {precision: bf16, threads: 1}
