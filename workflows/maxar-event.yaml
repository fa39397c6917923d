# Maxar Open Data for one event: Cyclone Mocha, May 2023.
#   geodet run --config workflows/maxar-event.yaml --aoi town.geojson
# The collection holds captures from before and after the event. Where they overlap, the later one stands.
inputs:
  - https://maxar-opendata.s3.amazonaws.com/events/BayofBengal-Cyclone-Mocha-May-23/collection.json
out: geodet-out
collection: mocha-2023
# footprints: buildings.parquet
# scheduler: tls://scheduler.example.org:8786
# tls: {ca: ca.pem, cert: client.pem, key: client.key}
