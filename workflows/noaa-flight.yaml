# One NOAA emergency response flight: the Nashville tornado of March 2020.
#   geodet run --config workflows/noaa-flight.yaml
# The folder is read in place. Neighbouring files are merged, and a coarse mosaic among them is skipped.
inputs:
  - s3://noaa-eri-pds/2020_Nashville_Tornado/20200307a_RGB/
out: geodet-out
collection: nashville-2020
# The day of the flight, so that a later flight over the same ground takes its place.
datetime: 2020-03-07
# zones: districts.gpkg
