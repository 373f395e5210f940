# A search on CamVid, sized for two cores. It downloads the data, unless you name a copy with
#   --set data.path=/path/to/CamVid
name: camvid
space: lightseg-small
data: {format: camvid, size: 180x240}
training: {recipe: short, steps: 200}
objectives: [miou, latency_ms]
baselines: [lightseg-cpu, regseg-cpu, dsnet-cpu]
search: {trials: 40}
