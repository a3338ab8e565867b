package testbed

import (
	"context"
	"fmt"
	"os"
	"os/exec"
)

// accountingConf has Slurm take jobs only from the users that it knows, and within their limits.
const accountingConf = `AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePort=${DBD_PORT}
AccountingStoragePass=${DIR}/munge.sock
AccountingStorageEnforce=associations,limits,qos
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherFrequency=1
`

const dbdConf = `DbdHost=head
DbdAddr=127.0.0.1
DbdPort=${DBD_PORT}
CommunicationParameters=NoInAddrAny
SlurmUser=slurm
AuthType=auth/munge
AuthInfo=socket=${DIR}/munge.sock
AuthAltTypes=auth/jwt
AuthAltParameters=jwt_key=${DIR}/jwt.key
PidFile=${DIR}/state/dbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StoragePort=${DATABASE_PORT}
StorageUser=slurm
`

// startAccounting starts slurmdbd on a MariaDB of its own, and enrols both users in the account "science". The database
// is this machine's, whatever tree Slurm comes from. It checks no password, since the network is private.
func (s *Slurm) startAccounting() {
	s.t.Helper()
	mysql, slurm := systemAccount(s.t, "mysql"), systemAccount(s.t, "slurm")
	mysql.mkdir(s.t, s.path("db"))
	options := []string{"--no-defaults", "--user=mysql", "--datadir=" + s.path("db"), "--tmpdir=" + s.path("db")}
	options = append(options, "--innodb-flush-log-at-trx-commit=0", "--innodb-log-file-size=8M",
		"--innodb-lock-wait-timeout=900")
	runTool(s.t, "mariadb-install-db", append(options, "--skip-test-db")...)
	s.start("mariadbd", exec.Command("/usr/sbin/mariadbd", append(options, "--skip-grant-tables", "--skip-networking=0",
		"--socket="+s.path("db/socket"), "--bind-address=127.0.0.1", fmt.Sprint("--port=", s.port+databasePort))...))
	s.awaitPort("mariadbd", s.port+databasePort)

	Check(s.t, writeFile(s.path("slurmdbd.conf"), s.expand(dbdConf), 0o600))
	Check(s.t, os.Chown(s.path("slurmdbd.conf"), slurm.UID, slurm.GID))
	s.start("slurmdbd", s.command(context.Background(), "exec slurmdbd -D"))
	s.awaitPort("slurmdbd", s.port+dbdPort)
	s.Must("sacctmgr -i add cluster testbed && sacctmgr -i add account science")
	s.Must(fmt.Sprintf("sacctmgr -i add user %s,%s account=science", s.User.Name, s.Other.Name))
}
