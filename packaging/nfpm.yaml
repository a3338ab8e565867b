# `make package` fills dist/stage and runs nfpm on this file.
name: pbsgate
arch: ${PACKAGE_ARCH}
version: ${PACKAGE_VERSION}
section: admin
maintainer: ${PACKAGE_MAINTAINER}
homepage: https://github.com/pbsgate/pbsgate
description: |-
  Runs Torque job scripts unchanged, on its own nodes or on Slurm
  A server, a node daemon, and qsub, qstat and Torque's other commands. The
  commands are in /usr/lib/pbsgate/bin, and in /usr/bin where the names are
  free, so Slurm's wrappers can stay installed.
umask: 0o022
contents:
  # man finds share/man beside each folder in PATH, so the pages follow the commands.
  - {src: dist/stage/usr/lib/pbsgate, dst: /usr/lib/pbsgate, type: tree}
  - {src: /usr/lib/pbsgate/bin/pbsgate, dst: /usr/bin/pbsgate, type: symlink}
  - {src: /usr/lib/pbsgate/share/man/man1/pbsgate.1, dst: /usr/share/man/man1/pbsgate.1, type: symlink}
  - {src: /usr/lib/pbsgate/share/pbsgate/completion.bash, dst: /etc/bash_completion.d/pbsgate, type: symlink}
  - {src: /usr/lib/pbsgate/share/pbsgate/completion.fish, dst: /usr/share/fish/vendor_conf.d/pbsgate.fish, type: symlink}
  - {src: packaging/profile.sh, dst: /etc/profile.d/pbsgate.sh, type: config|noreplace}
  - {src: packaging/profile.csh, dst: /etc/profile.d/pbsgate.csh, type: config|noreplace, packager: rpm}
  - {src: packaging/profile.csh, dst: /etc/csh/login.d/pbsgate.csh, type: config|noreplace, packager: deb}
  - {src: packaging/logrotate, dst: /etc/logrotate.d/pbsgate, type: config|noreplace}
  - {src: packaging/*.service, dst: /usr/lib/systemd/system/}
  - {src: docs/*.md, dst: /usr/share/doc/pbsgate/}
  - {src: CHANGELOG.md, dst: /usr/share/doc/pbsgate/CHANGELOG.md}
scripts:
  postinstall: packaging/postinstall.sh
  preremove: packaging/preremove.sh
  postremove: packaging/postremove.sh
deb:
  triggers:
    # Runs postinstall again when another package gives up the names.
    interest_noawait: [/usr/bin/qsub]
