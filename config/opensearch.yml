# The one-node server that `saidwhen up` runs. It adds the ports and the folders.
cluster.name: saidwhen
discovery.type: single-node
network.host: 127.0.0.1
# The usual percentages would turn the index read-only on a big, fairly full laptop disk.
cluster.routing.allocation.disk.watermark.low: 600mb
cluster.routing.allocation.disk.watermark.high: 400mb
cluster.routing.allocation.disk.watermark.flood_stage: 200mb
