package filecopy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
	"github.com/pbsgate/pbsgate/internal/job/task"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

const (
	// Patience rides out a restart of the server or of the submit host's daemon.
	Patience = 5 * time.Minute
	// hostPatience is how long output waits for a submit host. It is then kept and tried again, and its job can end.
	hostPatience = 15 * time.Second
	retryPause   = time.Second
)

// Main is the job's end of a copy. Its arguments are one of:
//
//	deliver PATH NAME UMASK APPEND FILE [SINCE TICKET]
//	put PATH FILE...
//	get PATH FILE
func Main(ctx context.Context, args []string) error {
	if len(args) < 3 {
		return errors.New("too few arguments for a copy")
	}
	request, files := api.Copy{Kind: api.CopyKind(args[0]), Path: api.Text(args[1])}, args[2:]
	switch {
	case request.Kind == api.Deliver && (len(files) == 4 || len(files) == 6):
		return deliver(ctx, request, files)
	case request.Kind == api.Put:
		return put(ctx, request, files)
	case request.Kind == api.Get:
		return get(ctx, request, files[0])
	}
	return fmt.Errorf("%q is not deliver, put or get with its arguments", args[0])
}

func deliver(ctx context.Context, request api.Copy, args []string) error {
	umask, err := strconv.ParseUint(args[1], 8, 9)
	if err != nil {
		return err
	}
	file, err := os.Open(args[3])
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	request.Name, request.Umask, request.Append = api.Text(args[0]), int(umask), args[2] == "true"
	request.Size, request.Unique = new(info.Size()), api.Text(info.Name())
	if len(args) == 4 {
		return exchange(ctx, request, file, io.Discard)
	}
	request.Since, err = strconv.ParseInt(args[4], 10, 64)
	if err != nil {
		return err
	}
	late := api.LateDelivery{Ticket: args[5], Copy: request}
	stream, err := client.FromEnvironment().OpenStream(ctx, api.LateDeliveryPath, late)
	if err != nil {
		return err
	}
	return run(stream, request, file, io.Discard)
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
	stream, err := reachSubmitHost(ctx, request)
	if err != nil {
		return err
	}
	return run(stream, request, in, out)
}

func reachSubmitHost(ctx context.Context, request api.Copy) (net.Conn, error) {
	began := time.Now()
	// A submit host's daemon needs time to find a server that has just come back.
	serverBack := began
	for {
		stream, err := client.FromEnvironment().OpenStream(ctx, api.JobPath(os.Getenv("PBS_JOBID"), "files"), request)
		switch {
		case err == nil || time.Since(began) > Patience:
			return stream, err
		case pbs.AsError(err).Code == pbs.NoServer:
			serverBack = time.Now()
		case pbs.AsError(err).Code != pbs.Unavailable:
			return nil, err
		case request.Kind == api.Deliver && time.Since(serverBack) > hostPatience:
			return nil, err
		}
		time.Sleep(retryPause)
	}
}

func run(stream net.Conn, request api.Copy, in io.Reader, out io.Writer) error {
	defer stream.Close()
	status, err := task.Run(stream,
		task.Command{Argv: []string{string(request.Kind)}, Stdin: in, Stdout: out, Stderr: os.Stderr})
	switch {
	case err != nil || status == 0:
		return err
	case status == jobenv.ExitTimedOut:
		return errors.New("it did not answer in time on the submit host")
	}
	return fmt.Errorf("the copy failed on the submit host, with status %d", status)
}
