# Schedules of dilation for two cores, scaled to a 160x224 crop. The baseline is regseg-cpu.
space:
  parameters:
    early: {choices: [[1, 2]]}
    late:  {choices: [[1, 4]]}
  network:
    stem: {width: 16}
    stages:
      - {width: 32, blocks: [{type: d, stride: 2}]}
      - {width: 64, blocks: [{type: d, stride: 2}, {type: d}]}
      - width: 128
        blocks:
          - {type: d, stride: 2}
          - {type: d}
          - {type: d, dilations: $early, repeat: 2}
          - {type: d, dilations: $late, repeat: 2}
          - {type: d, dilations: $late, width: 160}
    head: {type: uphead, width: 32}
data: {format: camvid, size: 180x240}
ablation:
  vary: {late: [[1, 2], [1, 8]]}
  variants:
    no dilation: {early: [1], late: [1]}
    no undilated half: {early: [2], late: [4]}
    wide throughout: {early: [1, 4]}
  seeds: 5
