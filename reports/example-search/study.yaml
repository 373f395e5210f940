# Name the data with --set data.path=FOLDER
name: streets
space:
  parameters:
    kernel:
      choices: [3, 5, 7, 9, 11]
      default: 7
    ratio: {low: 0, high: 1, step: 0.25, default: 0.5}
    start: {low: 1, high: 5, default: 1}
    dilation:
      choices: [1, 2, 4]
      default: 1
    depth: {low: 0, high: 9, default: 6}
    width:
      choices: [32, 64, 96, 128, 160]
      default: 128
    middle_depth: {low: 0, high: 2, default: 1}
    middle_width:
      choices: [32, 64, 96]
      default: 64
    early_width:
      choices: [16, 32, 48]
      default: 32
    head_width:
      choices: [8, 16, 32, 64, 96]
      default: 32
    stem_width:
      choices: [8, 16, 32]
      default: 16
  network:
    stem: {width: $stem_width}
    stages:
    - width: $early_width
      blocks:
      - {type: plain, stride: 2}
    - width: $middle_width
      blocks:
      - {type: plain, stride: 2}
      - {type: plain, repeat: $middle_depth}
    - width: $width
      blocks:
      - {type: plain, stride: 2}
      - type: d
        dilations: [1, $dilation]
        repeat: $depth
      replace:
        ratio: $ratio
        start: $start
        with: {type: lsp, kernel: $kernel}
    head: {type: uphead, width: $head_width}
data: {size: 180x240}
profile: {input: 360x480}
baselines: [lightseg-cpu, regseg-cpu, dsnet-cpu]
search: {trials: 40}
training: {precision: bf16, threads: 1}
