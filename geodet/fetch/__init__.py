"""Lists folders and fetches documents, on a disk, a web server or a bucket. Pixels are left to GDAL."""
