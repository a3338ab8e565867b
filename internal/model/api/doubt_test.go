package api

import (
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

func TestOnlyAChangeThatWasSentIsInDoubt(t *testing.T) {
	var client *Client
	client = serve(t, func(http.ResponseWriter, *http.Request) {
		_ = os.Remove(client.home.Socket())
		panic(http.ErrAbortHandler)
	})
	client.Patience = 20 * time.Millisecond
	for _, sent := range []bool{true, false} {
		_, err := client.Submit(t.Context(), &Submission{Key: "k"})
		if refusal := pbs.AsError(err); refusal.Code != pbs.NoServer || strings.Contains(refusal.Error(), "may have been carried out") != sent {
			t.Errorf("sent: %v; got %v", sent, err)
		}
	}
}
