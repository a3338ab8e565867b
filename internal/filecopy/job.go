package filecopy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/pbsgate/pbsgate/internal/api"
	"github.com/pbsgate/pbsgate/internal/pbs"
	"github.com/pbsgate/pbsgate/internal/task"
)

const (
	// patience rides out a restart of the server or of the submit host's daemon.
	patience   = 5 * time.Minute
	retryPause = time.Second
)

// Main is the job's end of a copy. Its arguments are one of:
//
//	deliver PATH NAME UMASK APPEND FILE
//	put PATH FILE...
//	get PATH FILE
func Main(ctx context.Context, args []string) error {
	if len(args) < 3 {
		return errors.New("too few arguments for a copy")
	}
	request, files := api.Copy{Kind: api.CopyKind(args[0]), Path: api.Text(args[1])}, args[2:]
	switch {
	case request.Kind == api.Deliver && len(files) == 4:
		umask, err := strconv.ParseUint(files[1], 8, 9)
		if err != nil {
			return err
		}
		request.Name, request.Umask, request.Append = api.Text(files[0]), int(umask), files[2] == "true"
		file, err := os.Open(files[3])
		if err != nil {
			return err
		}
		defer file.Close()
		return exchange(ctx, request, file, io.Discard)
	case request.Kind == api.Put:
		return put(ctx, request, files)
	case request.Kind == api.Get:
		return get(ctx, request, files[0])
	}
	return fmt.Errorf("%q is not deliver, put or get with its arguments", args[0])
}

func put(ctx context.Context, request api.Copy, files []string) error {
	tar := exec.CommandContext(ctx, "tar", "-cf", "-")
	for _, file := range files {
		tar.Args = append(tar.Args, "-C", filepath.Dir(filepath.Clean(file)), "./"+filepath.Base(file))
	}
	tar.Stderr = os.Stderr
	archive, err := tar.StdoutPipe()
	if err != nil {
		return err
	}
	if err := tar.Start(); err != nil {
		return err
	}
	err = exchange(ctx, request, archive, io.Discard)
	_ = archive.Close()
	return errors.Join(err, tar.Wait())
}

func get(ctx context.Context, request api.Copy, file string) error {
	argv := shell(putScript, file)
	unpack := exec.CommandContext(ctx, argv[0], argv[1:]...)
	unpack.Stderr = os.Stderr
	archive, err := unpack.StdinPipe()
	if err != nil {
		return err
	}
	if err := unpack.Start(); err != nil {
		return err
	}
	err = exchange(ctx, request, nil, archive)
	return errors.Join(err, archive.Close(), unpack.Wait())
}

func exchange(ctx context.Context, request api.Copy, in io.Reader, out io.Writer) error {
	open := func() (*api.Stream, error) {
		return api.FromEnvironment().OpenStream(ctx, api.JobPath(os.Getenv("PBS_JOBID"), "files"), request)
	}
	passing := func(err error) bool {
		return pbs.AsError(err).Code == pbs.NoServer || pbs.AsError(err).Code == pbs.Unavailable
	}
	stream, err := open()
	for giveUp := time.Now().Add(patience); err != nil && passing(err) && time.Now().Before(giveUp); stream, err = open() {
		time.Sleep(retryPause)
	}
	if err != nil {
		return err
	}
	defer stream.Close()
	status, err := task.Run(stream, task.Command{Argv: []string{string(request.Kind)}, Stdin: in, Stdout: out, Stderr: os.Stderr})
	if err == nil && status != 0 {
		err = fmt.Errorf("the copy failed on the submit host, with status %d", status)
	}
	return err
}
