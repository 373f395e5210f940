# Schedules of dilation for RegSeg's last 13 blocks. The baseline is RegSeg.
# It needs days on a GPU, and --set data.path=/path/to/cityscapes
space:
  parameters:
    early:  {choices: [[1, 2]]}
    middle: {choices: [[1, 4]]}
    late:   {choices: [[1, 14]]}
  network:
    stem: {width: 32}
    stages:
      - {width: 48, blocks: [{type: d, stride: 2}]}
      - {width: 128, blocks: [{type: d, stride: 2}, {type: d, repeat: 2}]}
      - width: 256
        blocks:
          - {type: d, stride: 2}
          - {type: d}
          - {type: d, dilations: $early}
          - {type: d, dilations: $middle, repeat: 4}
          - {type: d, dilations: $late, repeat: 6}
          - {type: d, dilations: $late, width: 320}
    head: {type: uphead, width: 64}
data: {format: cityscapes, size: 1024x2048}
training: {recipe: lightseg, steps: 148750}  # 400 epochs
ablation:
  vary: {late: [[1, 4], [1, 8], [1, 20], [1, 3, 6, 12]]}
  variants:
    no dilation: {early: [1], middle: [1], late: [1]}
    no undilated half: {early: [2], middle: [4], late: [14]}
    wide throughout: {early: [1, 14], middle: [1, 14]}
