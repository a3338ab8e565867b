package httpapi

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"

	"github.com/pbsgate/pbsgate/internal/job/undelivered"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

func (s *service) keepers(r *request) []undelivered.Keeper {
	return append(s.Nodes.Keepers(r.caller.UID()), s.Undelivered)
}

func (s *service) listUndelivered(r *request) (any, error) {
	keepers := s.keepers(r)
	items, failures := make([][]undelivered.Item, len(keepers)), make([]error, len(keepers))
	var asking sync.WaitGroup
	for i, keeper := range keepers {
		asking.Go(func() { items[i], failures[i] = keeper.List(r.caller.UID()) })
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
	return list, nil
}

func describeUndelivered(item undelivered.Item, host string) api.Undelivered {
	file := api.Undelivered{
		Name: item.Name(), Job: item.Job, Stream: item.Stream, Size: item.Size, Host: host, Path: api.Text(item.File), Expires: item.Expires().Unix(),
	}
	if !item.Shelved {
		file.Destination = api.Text(item.To.String())
	}
	return file
}

// withKeeper runs act on each keeper until one has the file.
func (s *service) withKeeper(r *request, act func(undelivered.Keeper) error) error {
	refusal := pbs.Refusef(pbs.UnknownJob, "you have no undelivered output named %s", r.PathValue("name"))
	for _, keeper := range s.keepers(r) {
		switch err := act(keeper); {
		case err == nil:
			return nil
		case !errors.Is(err, undelivered.ErrUnknown):
			refusal = pbs.Refusef(pbs.Unavailable, "%s: %v", keeper.Host(), err)
		}
	}
	return refusal
}

func (s *service) fetchUndelivered(r *request) (any, error) {
	return nil, s.withKeeper(r, func(keeper undelivered.Keeper) error {
		content, size, err := keeper.Read(r.caller.UID(), r.PathValue("name"))
		if err != nil {
			return err
		}
		defer content.Close()
		if _, err := io.CopyN(r.answerWith("application/octet-stream"), content, size); err != nil {
			// A part may have been sent, which must not pass for the whole.
			panic(http.ErrAbortHandler)
		}
		return nil
	})
}

func (s *service) removeUndelivered(r *request) (any, error) {
	return struct{}{}, s.withKeeper(r, func(keeper undelivered.Keeper) error {
		return keeper.Remove(r.caller.UID(), r.PathValue("name"))
	})
}
