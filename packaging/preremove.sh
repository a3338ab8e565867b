#!/bin/sh
# dpkg says "remove", and rpm 0, unless this is an upgrade. Running jobs and /var/lib/pbsgate stay.
if { [ "$1" = remove ] || [ "$1" = 0 ]; } && [ -d /run/systemd/system ]; then
	systemctl disable --now pbsgate-node.service pbsgate-server.service || true
fi
