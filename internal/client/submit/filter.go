package submit

import (
	"bytes"
	"context"
	"errors"
	"os/exec"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

const (
	filterDeadline = time.Minute
	// filterRefusal is the exit status by which a filter says that the job is against the site's policy.
	filterRefusal = 255
)

// scriptBuffer stops a filter that prints more than a script may hold.
type scriptBuffer struct {
	text     []byte
	overflow context.CancelFunc
}

func (b *scriptBuffer) Write(data []byte) (int, error) {
	if len(b.text) > pbs.MaxScriptBytes {
		b.overflow()
	} else {
		b.text = append(b.text, data...)
	}
	return len(data), nil
}

// runFilter gives the site's filter qsub's own arguments and the script, and returns what it prints. A job without
// a script passes through it too, so that the site's policy covers every job.
func (d *draft) runFilter(script []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), filterDeadline)
	defer cancel()
	output := &scriptBuffer{overflow: cancel}
	filter := exec.CommandContext(ctx, d.filter, d.Args...)
	filter.Stdin, filter.Stdout, filter.Stderr = bytes.NewReader(script), output, d.Stderr
	filter.Dir, filter.Env = d.Dir, append([]string{}, d.Environ...)
	filter.WaitDelay = time.Second
	err := filter.Run()
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case len(output.text) > pbs.MaxScriptBytes:
		return nil, errorf(StatusScript, "the submit filter %s printed more than %d MiB", d.filter, pbs.MaxScriptBytes>>20)
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return output.text, nil
	case ctx.Err() != nil:
		return nil, errorf(StatusScript, "the submit filter %s did not finish in %v; tell the site's administrator", d.filter,
			filterDeadline)
	case !exited:
		return nil, errorf(StatusScript, "the submit filter %s cannot be run - %s; tell the site's administrator", d.filter,
			FileCause(err))
	case exit.ExitCode() == filterRefusal:
		return nil, errorf(StatusScript, "Your job has been administratively rejected by the queueing system.\n"+
			"There may be a more detailed explanation prior to this notice.")
	}
	return nil, errorf(StatusScript, "submit filter returned an error code, aborting job submission.")
}
