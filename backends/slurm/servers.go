package slurm

import (
	"context"
	"errors"
	"os"
	"path"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/api"
)

// tellPause lies between two tries to tell a job of the servers. This host may not share its folder.
const tellPause = 2 * time.Second

// tellServers keeps the commands of a running job informed. Its environment names only the servers that there were when
// it was submitted, and all of those may have gone.
func (s *session) tellServers(ctx context.Context, a *attempt) {
	if s.opts.Servers == nil || a.Inherited {
		return
	}
	servers := s.opts.Servers()
	if servers == "" || servers == a.serversTold || time.Since(a.serversTried) < tellPause {
		return
	}
	_, err := inSpool(ctx, s.Backend, a, func(spool, name string) (struct{}, error) {
		return struct{}{}, replacePlain(path.Join(jobFolder(spool, name), api.JobServersFile), api.JobServers(servers))
	})
	if err != nil {
		a.serversTried = time.Now()
		return
	}
	a.serversTold = servers
}

func replacePlain(name, text string) error {
	file, err := os.CreateTemp(path.Dir(name), path.Base(name))
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err := errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return os.Rename(file.Name(), name)
}
