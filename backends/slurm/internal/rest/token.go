package rest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/pbsgate/pbsgate/internal/base/text"
)

const (
	// signedLifetime is short, yet allows for clocks that differ.
	signedLifetime = 5 * time.Minute
	// renewalMargin is how long before its expiry a command's token is replaced, at most.
	renewalMargin = time.Minute
	// maxSecret is above the size of any key or token.
	maxSecret = 1 << 16
)

var (
	tokenPattern = regexp.MustCompile(`eyJ[\w-]*\.[\w-]*\.?[\w=-]*`)
	// tokenLine is a bare token, or what scontrol token prints. A proxy's tokens need not be JWTs.
	tokenLine = regexp.MustCompile(`^(?:(?:export\s+)?SLURM_JWT=)?["']?([\w.~+/-]+=*)["']?$`)
)

// tokens hands out tokens from the one source that the configuration names.
type tokens struct {
	Config
	// running lets one request at a time run the command.
	running gate
	printed atomic.Pointer[printedToken]
}

// printedToken is the command's latest. If renewAt is zero it serves until it is refused.
type printedToken struct {
	token   string
	renewAt time.Time
}

// get returns a token with which to act as user. The files are small, and are read each time so that no change is
// missed.
func (t *tokens) get(ctx context.Context, user string) (token string, err error) {
	switch {
	case t.JWTKey != "" && t.TokenFile+t.TokenCommand == "":
		token, err = t.sign(user)
	case t.TokenFile != "" && t.JWTKey+t.TokenCommand == "":
		token, err = t.fromFile()
	case t.TokenCommand != "" && t.JWTKey+t.TokenFile == "":
		if err := t.running.enter(ctx); err != nil {
			return "", err
		}
		defer t.running.leave()
		token, err = t.fromCommand(ctx)
	default:
		return "", errorf(ErrToken, "set exactly one of the backend's jwt_key, token_file and token_command")
	}
	if err != nil {
		return "", errorf(ErrToken, "%w", err)
	}
	return token, nil
}

// refused has the command run again, unless that has happened since it printed token.
func (t *tokens) refused(token string) {
	if printed := t.printed.Load(); printed != nil && printed.token == token {
		t.printed.CompareAndSwap(printed, nil)
	}
}

func (t *tokens) sign(user string) (string, error) {
	key, err := readSecret(t.JWTKey)
	if err != nil {
		return "", fmt.Errorf("jwt_key: %w", err)
	}
	now := time.Now()
	claims := jwt.MapClaims{"sun": user, "iat": now.Unix(), "exp": now.Add(signedLifetime).Unix()}
	return jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString(key)
}

func (t *tokens) fromFile() (string, error) {
	text, err := readSecret(t.TokenFile)
	if err != nil {
		return "", fmt.Errorf("token_file: %w", err)
	}
	token, err := parseToken(text)
	if err != nil {
		return "", fmt.Errorf("token_file %s: %w", t.TokenFile, err)
	}
	return token, nil
}

func (t *tokens) fromCommand(ctx context.Context) (string, error) {
	if printed := t.printed.Load(); printed != nil && (printed.renewAt.IsZero() || time.Now().Before(printed.renewAt)) {
		return printed.token, nil
	}
	// The command line is left out of errors, since it may hold a secret.
	output, err := runTokenCommand(ctx, t.TokenCommand)
	if err != nil {
		return "", fmt.Errorf("token_command: %w", err)
	}
	token, err := parseToken(output)
	if err != nil {
		return "", fmt.Errorf("the output of token_command: %w", err)
	}
	printed := &printedToken{token: token}
	if end := expiry(token); !end.IsZero() {
		printed.renewAt = end.Add(-min(renewalMargin, time.Until(end)/2))
	}
	t.printed.Store(printed)
	return token, nil
}

func runTokenCommand(ctx context.Context, line string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", line)
	cmd.Dir = "/" // as in a server in the background, so that doctor sees what the server does
	// scontrol would authenticate with a token that the server inherited, long after its expiry.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "SLURM_JWT=") })
	var stdout, stderr firstBytes
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	err := cmd.Run()
	switch {
	case cmd.ProcessState != nil && cmd.ProcessState.Success():
		return stdout, nil
	case ctx.Err() != nil:
		return nil, fmt.Errorf("it did not end in time: %w", ctx.Err())
	case len(stderr) == 0:
		return nil, err
	}
	return nil, fmt.Errorf("%w: %s", err, excerpt(redact(string(stderr), strings.TrimSpace(string(stdout)))))
}

// firstBytes keeps the start of what is written to it.
type firstBytes []byte

func (b *firstBytes) Write(p []byte) (int, error) {
	*b = append(*b, p[:min(len(p), maxSecret-len(*b))]...)
	return len(p), nil
}

func readSecret(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // A pipe without a writer must not block.
	if err != nil {
		return nil, err
	}
	defer file.Close()
	secret, err := io.ReadAll(io.LimitReader(file, maxSecret+1))
	switch {
	case err != nil:
		return nil, err
	case len(secret) == 0:
		return nil, fmt.Errorf("%s is empty", path)
	case len(secret) > maxSecret:
		return nil, fmt.Errorf("%s is larger than %d bytes", path, maxSecret)
	}
	return secret, nil
}

// parseToken reads the last line, since ssh may print a greeting first. It refuses a token that has expired, because
// Slurm 22.05 answers one as it does an outage.
func parseToken(content []byte) (string, error) {
	all := strings.TrimSpace(string(text.Clean(content)))
	match := tokenLine.FindStringSubmatch(strings.TrimSpace(all[strings.LastIndexByte(all, '\n')+1:]))
	if match == nil || match[1] == "SLURM_JWT=" {
		return "", errors.New("it holds no token, bare or as SLURM_JWT=TOKEN")
	}
	if end := expiry(match[1]); !end.IsZero() && end.Before(time.Now()) {
		return "", fmt.Errorf("the token expired at %s", end.Format(time.DateTime))
	}
	return match[1], nil
}

// expiry is zero if the token does not tell.
func expiry(token string) time.Time {
	var claims jwt.RegisteredClaims
	if _, _, err := jwt.NewParser().ParseUnverified(token, &claims); err != nil || claims.ExpiresAt == nil {
		return time.Time{}
	}
	return claims.ExpiresAt.Time
}

// Token returns one with which Slurm's commands act as the client's own user.
func (c *Client) Token(ctx context.Context) (string, error) { return c.tokens.get(ctx, c.config.Self) }
