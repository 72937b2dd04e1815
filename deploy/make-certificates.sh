#!/bin/sh
# Usage: make-certificates.sh NEW_FOLDER
# Writes ca.pem, cert.pem and key.pem, for a scheduler, its workers and its clients to share.
# The authority's key is thrown away, so no other certificate can ever join the cluster.
set -eu
umask 077
mkdir "${1:?name a new folder}"
cd "$1"

certify() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 825 "$@"
}
certify -subj "/CN=mcda authority" -keyout ca-key.pem -out ca.pem \
    -addext "keyUsage=critical,keyCertSign"
certify -subj "/CN=mcda cluster" -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca-key.pem \
    -addext "basicConstraints=critical,CA:FALSE"
rm ca-key.pem
