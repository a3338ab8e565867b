#!/bin/sh
# After an upgrade this finds only the links to commands that the new version lacks.
find /usr/bin -maxdepth 1 -lname '/usr/lib/pbsgate/bin/*' -xtype l -delete

[ -d /run/systemd/system ] || exit 0
systemctl daemon-reload || true

# The jobs' unit can be stopped once its file has gone. It stays until shutdown if jobs still run.
[ ! -e /usr/lib/systemd/system/pbsgate-jobs.service ] || exit 0
group=$(systemctl show --property=ControlGroup pbsgate-jobs.service | cut -d= -f2-)
supervisors=$group/pbsgate/supervisors/cgroup.procs
if [ -n "$group" ] && ! grep -qs . "/sys/fs/cgroup$supervisors" "/sys/fs/cgroup/systemd$supervisors"; then
	systemctl stop pbsgate-jobs.service || true
fi
