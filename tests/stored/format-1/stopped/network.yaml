network:
  stem: {width: 8, kernel: 3}
  stages:
  - blocks:
    - {type: plain, width: 16, stride: 2, group_width: 16, se: 0.25, kernel: 3}
  - blocks:
    - {type: plain, width: 16, stride: 2, group_width: 16, se: 0.25, kernel: 3}
    - type: d
      width: 16
      stride: 1
      group_width: 16
      se: 0.25
      kernel: 3
      dilations: [1]
  attention: false
  head: {type: uphead, width: 8, kernel: 3}
