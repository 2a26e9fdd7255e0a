#!/usr/bin/env bash
# Installs the servers and programs that the tests drive, where it can: as root on Debian.
# Elsewhere the tests that need a missing one skip and say so. What conda-forge has, the tests fetch.
set -euo pipefail

# Each is a program and its package.
wanted=(redis-server:redis-server promtool:prometheus chromium:chromium pg_lsclusters:postgresql
    gpsbabel:gpsbabel exiftool:libimage-exiftool-perl ffmpeg:ffmpeg openssl:openssl)
[ "${1:-}" != slow ] || wanted+=(podman:podman runc:runc mmdebstrap:mmdebstrap)
# PostGIS is no program on the PATH, so apt is asked for it every time.
[ "${1:-}" != slow ] || wanted+=(postgis-extension:postgresql-postgis)

missing=()
for pair in "${wanted[@]}"; do
    command -v "${pair%%:*}" >/dev/null || missing+=("${pair##*:}")
done
[ ${#missing[@]} -gt 0 ] || exit 0

if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    export DEBIAN_FRONTEND=noninteractive
    apt-get update -qq
    apt-get install -qq --no-install-recommends "${missing[@]}" fonts-dejavu-core >/dev/null
else
    echo "Some tests will skip; for them install: ${missing[*]}" >&2
fi
