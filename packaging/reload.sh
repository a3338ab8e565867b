#!/bin/sh
# Nothing is enabled, started or restarted: that is for the administrator.
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || true
fi
