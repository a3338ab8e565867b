package httpapi

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/pbsgate/pbsgate/internal/server/service"
)

// keepAlive is the longest silence on an event stream.
const keepAlive = 15 * time.Second

// patientWriter gives each write its own time limit, so a reply may be long but its reader may not stall.
type patientWriter struct{ http.ResponseWriter }

func (w patientWriter) Write(p []byte) (int, error) {
	if err := http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return 0, err
	}
	return w.ResponseWriter.Write(p)
}

func (r *request) answerWith(contentType string) patientWriter {
	r.writer.Header().Set("Content-Type", contentType)
	r.writer.Header().Set("Cache-Control", "no-store")
	return patientWriter{r.writer}
}

func (s *handlers) events(r *request) (any, error) {
	out, place := r.answerWith("text/event-stream"), r.Header.Get("Last-Event-ID")
	pulse := time.NewTicker(keepAlive)
	defer pulse.Stop()
	for beat := true; ; {
		page := s.Gateway.Events(r.caller.Caller, place)
		var text []byte
		for _, event := range page.Events {
			// Nothing in an event can fail to encode.
			data, _ := json.Marshal(event)
			text = fmt.Appendf(text, "id: %s\nevent: %s\ndata: %s\n\n", event.ID, event.Type, data)
		}
		place = page.Next
		if beat && text == nil {
			// An id alone moves the reader's place past other users' events.
			text = fmt.Appendf(text, "id: %s\n\n", place)
		}
		if text != nil && !r.send(out, text) {
			return nil, nil
		}
		select {
		case <-page.More:
			beat = false
		case <-pulse.C:
			beat = true
		case <-r.Context().Done():
			return nil, nil
		case <-s.closing:
			return nil, nil
		}
		// A stream must not outlive its caller's right to it: a job's token dies with the attempt.
		if s.identify(r, service.Users) != nil {
			return nil, nil
		}
	}
}

// send reports whether the reader is still there.
func (r *request) send(out patientWriter, text []byte) bool {
	_, err := out.Write(text)
	return err == nil && http.NewResponseController(r.writer).Flush() == nil
}
