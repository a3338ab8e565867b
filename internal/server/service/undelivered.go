package service

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/pbsgate/pbsgate/internal/job/undelivered"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

func (s *Service) keepers(c *Caller) []undelivered.Keeper {
	return append(s.Nodes.Keepers(c.User.UID), s.Undelivered)
}

// ListUndelivered asks every host that keeps output of the caller's.
func (s *Service) ListUndelivered(c *Caller) api.UndeliveredList {
	keepers := s.keepers(c)
	items, failures := make([][]undelivered.Item, len(keepers)), make([]error, len(keepers))
	var asking sync.WaitGroup
	for i, keeper := range keepers {
		asking.Go(func() { items[i], failures[i] = keeper.List(c.User.UID) })
	}
	asking.Wait()
	list := api.UndeliveredList{Files: []api.Undelivered{}}
	for i, keeper := range keepers {
		if failures[i] != nil {
			list.SilentHosts = append(list.SilentHosts, keeper.Host())
		}
		for _, item := range items[i] {
			list.Files = append(list.Files, describeUndelivered(item, keeper.Host()))
		}
	}
	slices.SortFunc(list.Files, func(a, b api.Undelivered) int {
		return cmp.Or(cmp.Compare(a.Expires, b.Expires), cmp.Compare(a.Job, b.Job), cmp.Compare(b.Stream, a.Stream))
	})
	return list
}

func describeUndelivered(item undelivered.Item, host string) api.Undelivered {
	file := api.Undelivered{
		Name: item.Name(), Job: item.Job, Stream: item.Stream, Size: item.Size, Host: host,
		Path: api.Text(item.File), Expires: item.Expires().Unix(),
	}
	if !item.Shelved {
		file.Destination = api.Text(item.To.String())
	}
	return file
}

// withKeeper runs act on each keeper until one has the file.
func (s *Service) withKeeper(c *Caller, name string, act func(undelivered.Keeper) error) error {
	refusal := pbs.Refusef(pbs.UnknownJob, "you have no undelivered output named %s", name)
	for _, keeper := range s.keepers(c) {
		switch err := act(keeper); {
		case err == nil:
			return nil
		case !errors.Is(err, undelivered.ErrUnknown):
			refusal = pbs.Refusef(pbs.Unavailable, "%s: %v", keeper.Host(), err)
		}
	}
	return refusal
}

// OpenUndelivered returns one of the caller's kept files, which has size bytes.
func (s *Service) OpenUndelivered(c *Caller, name string) (content io.ReadCloser, size int64, err error) {
	err = s.withKeeper(c, name, func(keeper undelivered.Keeper) (err error) {
		content, size, err = keeper.Read(c.User.UID, name)
		return err
	})
	return content, size, err
}

// RemoveUndelivered removes one of the caller's kept files.
func (s *Service) RemoveUndelivered(c *Caller, name string) error {
	return s.withKeeper(c, name, func(keeper undelivered.Keeper) error { return keeper.Remove(c.User.UID, name) })
}
