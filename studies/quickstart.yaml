# A small search on synthetic data, which is generated on first use. Its scores say nothing about real images.
# A wire's class is the colour of a plug far along it, so networks that see further score higher.
name: quickstart
data: {format: synthetic, size: 96x320}
space:
  parameters:
    kernel:   {choices: [3, 7, 11], default: 7}
    ratio:    {choices: [0, 0.5, 1], default: 0.5}
    dilation: {choices: [1, 2, 4], default: 1}
    depth:    {low: 1, high: 4, default: 2}
  network:
    stem: {width: 8}
    stages:
      - {width: 16, blocks: [{type: plain, stride: 2}]}
      - {width: 16, blocks: [{type: plain, stride: 2}]}
      - width: 32
        blocks: [{type: plain, stride: 2}, {type: d, dilations: [1, $dilation], repeat: $depth}]
        replace: {ratio: $ratio, with: {type: lsp, kernel: $kernel}}
    head: {type: uphead, width: 16}
training: {steps: 120}
objectives: [miou, latency_ms]
search: {trials: 14}
