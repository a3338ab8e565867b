//go:build browser

// Package browser drives headless Chromium for tests, with real clicks and keys. It is built only with the tag
// "browser", so that `make test` need not compile the protocol's large packages.
package browser

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// patience only matters when a test fails.
const patience = 90 * time.Second

// Find returns the path of Chromium.
func Find() (path string, err error) {
	path, err = exec.LookPath("chromium")
	for _, name := range []string{"chromium-browser", "google-chrome"} {
		if other, otherErr := exec.LookPath(name); err != nil && otherErr == nil {
			return other, nil
		}
	}
	return path, err
}

// Tab is a browser with a new profile. A script's exception or a breach of a page's policy fails its test.
type Tab struct {
	T testing.TB
	// Close ends the browser before the test does.
	Close func()
	ctx   context.Context
}

// Start starts a browser, and ends it with the test.
func Start(t testing.TB) *Tab {
	t.Helper()
	path, err := Find()
	testbed.Check(t, err)
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WindowSize(1280, 900), chromedp.StartTimeout(patience),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	})
	allocator, endBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(endBrowser)
	ctx, endTab := chromedp.NewContext(allocator, chromedp.WithListener(func(event any) { complain(t, event) }))
	t.Cleanup(endTab)
	testbed.Check(t, chromedp.Do(ctx))
	return &Tab{t, endBrowser, ctx}
}

func complain(t testing.TB, event any) {
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		t.Errorf("the page threw: %v", e.ExceptionDetails)
	case *log.EventEntryAdded:
		if e.Entry.Source == "security" {
			t.Errorf("the browser says: %s", e.Entry.Text)
		}
	}
}

// Do carries out actions.
func (b *Tab) Do(actions ...chromedp.Action[chromedp.Void]) {
	b.T.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	testbed.Check(b.T, chromedp.Do(ctx, actions...))
}

// Open loads a URL.
func (b *Tab) Open(url string) {
	b.T.Helper()
	b.Do(chromedp.Navigate(url))
}

// Go changes the fragment of the address.
func (b *Tab) Go(fragment string) {
	b.T.Helper()
	b.Await("a new fragment", `hash => { location.hash = hash; return new Promise(done => setTimeout(done, 20, true)) }`,
		fragment)
}

// Await calls a JavaScript function until it returns something true, and returns that as text.
func (b *Tab) Await(what, function string, args ...any) string {
	b.T.Helper()
	encoded, err := json.Marshal(append([]any{}, args...))
	testbed.Check(b.T, err)
	call := fmt.Sprintf(`Promise.resolve((%s)(...%s)).then(result => result ? String(result) : "")`, function, encoded)
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	for ctx.Err() == nil {
		// An error may only mean that the page is being replaced.
		var result string
		result, err = chromedp.Run(ctx, chromedp.Evaluate[string](call, chromedp.EvalAwaitPromise))
		if result != "" {
			return result
		}
		time.Sleep(20 * time.Millisecond)
	}
	shown, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](`location.hash + "\n" + document.body.innerText`))
	b.T.Fatalf("gave up waiting for %s (%v). The page shows %s", what, err, shown)
	return ""
}

// Sees waits until the first element that matches a selector shows all the texts, and returns all that it shows.
func (b *Tab) Sees(selector string, texts ...string) string {
	b.T.Helper()
	const function = `(selector, ...texts) => {
		const shown = document.querySelector(selector)?.innerText?.replace(/\s+/g, " ");
		return shown != null && texts.every(text => shown.includes(text)) && " " + shown;
	}`
	args := []any{selector}
	for _, text := range texts {
		args = append(args, text)
	}
	return strings.TrimSpace(b.Await(fmt.Sprintf("%q in %s", texts, selector), function, args...))
}

// Counts waits until so many elements match a selector.
func (b *Tab) Counts(selector string, count int) {
	b.T.Helper()
	b.Await(fmt.Sprintf("%d of %s", count, selector),
		`(selector, count) => document.querySelectorAll(selector).length === count`, selector, count)
}

// Click clicks on the first element that matches a selector and begins with the text, once nothing covers it.
func (b *Tab) Click(selector, text string) {
	b.T.Helper()
	const function = `async (selector, text) => {
		const target = [...document.querySelectorAll(selector)].find(e => e.innerText.startsWith(text));
		if (!target || target.ariaDisabled === "true") return null;
		target.scrollIntoView({block: "center"});
		const box = target.getClientRects()[0], x = box.x + box.width / 2, y = box.y + box.height / 2;
		await new Promise(done => setTimeout(done, 100));
		return target.contains(document.elementFromPoint(x, y)) && x + " " + y;
	}`
	var x, y float64
	_, err := fmt.Sscan(b.Await(fmt.Sprintf("%q among %s", text, selector), function, selector, text), &x, &y)
	testbed.Check(b.T, err)
	b.Do(chromedp.MouseClickXY(x, y))
}

// Type presses keys. Unlike [chromedp.KeyEvent] it sends a key with its text in one event, as a keyboard does, so
// that the text does not land wherever the key has moved the focus.
func (b *Tab) Type(keys string) {
	b.T.Helper()
	for _, character := range keys {
		key := kb.Keys[character]
		down := input.DispatchKeyEventParams{
			Type: "keyDown", Key: key.Key, Code: key.Code, Text: key.Text, WindowsVirtualKeyCode: key.Windows,
		}
		up := input.DispatchKeyEventParams{Type: "keyUp", Key: key.Key, Code: key.Code}
		for _, event := range []input.DispatchKeyEventParams{down, up} {
			b.Do(chromedp.Func(func(ctx context.Context, t *chromedp.Target) error {
				_, err := cdp.Call(ctx, t, input.DispatchKeyEvent, event)
				return err
			}))
		}
	}
}

// Focuses waits until the keyboard's focus is on an element that matches a selector.
func (b *Tab) Focuses(selector string) {
	b.T.Helper()
	b.Await("the focus on "+selector, `selector => document.activeElement.matches(selector)`, selector)
}
