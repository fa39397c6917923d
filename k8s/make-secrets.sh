#!/bin/sh
# Writes the cluster's certificate and the API's token into a new folder.
# The authority's key is thrown away, so no other certificate can ever be signed.
set -eu
umask 077
mkdir "${1:?usage: make-secrets.sh NEW_FOLDER}"
cd "$1"
key="-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
openssl req -x509 $key -days 365 -keyout ca.key -out ca.crt -subj /CN=geodet-ca -addext keyUsage=critical,keyCertSign
openssl req -x509 $key -days 365 -keyout tls.key -out tls.crt -subj /CN=geodet -CA ca.crt -CAkey ca.key \
  -addext basicConstraints=critical,CA:FALSE -addext extendedKeyUsage=serverAuth,clientAuth
rm ca.key
printf %s "$(openssl rand -hex 24)" > token
