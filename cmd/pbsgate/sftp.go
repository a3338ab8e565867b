package main

import (
	"io"
	"os"

	"github.com/pkg/sftp"
)

// serveSFTP is the far end of "scp -S pbs_tmrsh". A node needs no ssh server, which is what brings OpenSSH's own.
func serveSFTP() error {
	server, err := sftp.NewServer(struct {
		io.Reader
		io.WriteCloser
	}{os.Stdin, os.Stdout})
	if err != nil {
		return err
	}
	return server.Serve()
}
