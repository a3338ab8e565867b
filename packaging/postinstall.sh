#!/bin/sh
# cron and `ssh host qsub` read no profile, so each command gets a link in /usr/bin unless its name is taken. The
# package does not own these links, which lets another package be installed over them.
find /usr/bin -maxdepth 1 -lname '/usr/lib/pbsgate/bin/*' -xtype l -delete
for command in /usr/lib/pbsgate/bin/*; do
	link=/usr/bin/${command##*/}
	if [ -L "$command" ] && [ ! -e "$link" ] && [ ! -L "$link" ]; then
		ln -s "$command" "$link"
	fi
done

# Nothing is enabled, started or restarted: that is for the administrator.
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || true
fi
