#!/bin/sh
# Usage: make-certificates.sh NEW_FOLDER
# Writes ca.pem, cert.pem and key.pem, for a scheduler, its workers and its clients to share.
# The authority's key is thrown away, so no other certificate can ever join the cluster.
set -eu
umask 077
mkdir "${1:?name a new folder}"
cd "$1"

# The system's own settings differ between OpenSSL 1.1.1 and 3, so none of them is used.
cat > openssl.cnf <<END
[req]
distinguished_name = name
[name]
[authority]
basicConstraints = critical,CA:TRUE
keyUsage = critical,keyCertSign
subjectKeyIdentifier = hash
[member]
basicConstraints = critical,CA:FALSE
subjectKeyIdentifier = hash
authorityKeyIdentifier = keyid
END
request() {
    openssl req -config openssl.cnf -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "$@"
}
request -x509 -extensions authority -days 825 -subj "/CN=mcda authority" \
    -keyout ca-key.pem -out ca.pem
request -subj "/CN=mcda cluster" -keyout key.pem -out request.pem
openssl x509 -req -in request.pem -CA ca.pem -CAkey ca-key.pem -set_serial 1 -days 825 \
    -extfile openssl.cnf -extensions member -out cert.pem
rm ca-key.pem request.pem openssl.cnf
