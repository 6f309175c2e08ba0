#!/bin/sh
# Makes .env, with new passwords and a new encryption key. It never replaces one: the data would be lost with it.
set -eu
set -C
umask 077

random() {
    head -c 32 /dev/urandom | base64 | tr '+/' '-_' | tr -d '='
}

cat > .env <<END
POSTGRES_PASSWORD=$(random)
PLAYCALL_DB_PASSWORD=$(random)
TEMPORAL_DB_PASSWORD=$(random)
PLAYCALL_ENCRYPTION_KEYS=$(random)
END
echo "Made .env. Keep a copy of it apart from your backups."
