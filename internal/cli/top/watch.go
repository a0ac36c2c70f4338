package top

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
)

const (
	enterScreen = "\x1b[?1049h\x1b[?25l"
	leaveScreen = "\x1b[?25h\x1b[?1049l"
	home        = "\x1b[H"
	eraseLine   = "\x1b[2K"
	eraseBelow  = "\x1b[J"
	// resizeCheck stands in for SIGWINCH, which Windows lacks.
	resizeCheck = 250 * time.Millisecond
)

// Terminal is a keyboard and a screen.
type Terminal struct{ in, out *os.File }

// TerminalOf is false unless both ends are a terminal that can be drawn on.
func TerminalOf(in io.Reader, out io.Writer) (Terminal, bool) {
	var t Terminal
	t.in, _ = in.(*os.File)
	t.out, _ = out.(*os.File)
	return t, t.in != nil && t.out != nil && term.IsTerminal(int(t.in.Fd())) && term.IsTerminal(int(t.out.Fd())) && os.Getenv("TERM") != "dumb"
}

type refreshed struct {
	view *View
	err  error
}

// Watch shows a view, and then one from refresh after each interval, until the user quits or ctx ends.
func (t Terminal) Watch(ctx context.Context, first *View, order Order, interval time.Duration, refresh func(context.Context) (*View, error)) (err error) {
	cooked, err := term.MakeRaw(int(t.in.Fd()))
	if err != nil {
		return err
	}
	defer func() {
		_, leaveErr := io.WriteString(t.out, leaveScreen)
		err = errors.Join(err, leaveErr, term.Restore(int(t.in.Fd()), cooked))
	}()
	if _, err := io.WriteString(t.out, enterScreen); err != nil {
		return err
	}

	var refreshing sync.WaitGroup
	defer refreshing.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	views, typed := make(chan refreshed), make(chan []key)
	refreshing.Go(func() { keepRefreshing(ctx, interval, refresh, views) })
	go t.readKeys(ctx, typed) // A read cannot be called off, so it ends with the process.
	return t.show(ctx, &screen{view: first, order: order}, views, typed)
}

func keepRefreshing(ctx context.Context, interval time.Duration, refresh func(context.Context) (*View, error), views chan<- refreshed) {
	for {
		select {
		case <-time.After(interval):
		case <-ctx.Done():
			return
		}
		view, err := refresh(ctx)
		select {
		case views <- refreshed{view, err}:
		case <-ctx.Done():
			return
		}
	}
}

func (t Terminal) readKeys(ctx context.Context, typed chan<- []key) {
	buf := make([]byte, 256)
	for {
		n, err := t.in.Read(buf)
		keys := keysIn(string(buf[:n]))
		if err != nil {
			keys = append(keys, keyQuit)
		}
		select {
		case typed <- keys:
		case <-ctx.Done():
			return
		}
	}
}

func (t Terminal) show(ctx context.Context, s *screen, views <-chan refreshed, typed <-chan []key) error {
	resizes := time.NewTicker(resizeCheck)
	defer resizes.Stop()
	var drawn size
	for changed := true; ; {
		if now := t.size(); changed || now != drawn {
			drawn = now
			if _, err := io.WriteString(t.out, home+eraseLine+strings.Join(s.layOut(now.width, now.height), "\r\n"+eraseLine)+eraseBelow); err != nil {
				return err
			}
		}
		changed = true
		select {
		case next := <-views:
			if s.failure = next.err; next.err == nil {
				s.view = next.view
			}
		case keys := <-typed:
			if slices.Contains(keys, keyQuit) {
				return nil
			}
			for _, k := range keys {
				s.press(k)
			}
		case <-resizes.C:
			changed = false
		case <-ctx.Done():
			return nil
		}
	}
}

type size struct{ width, height int }

// size is the customary one if the terminal does not say, as under a container's exec at first.
func (t Terminal) size() size {
	width, height, err := term.GetSize(int(t.out.Fd()))
	if err != nil || width <= 0 || height <= 0 {
		return size{80, 24}
	}
	return size{width, height}
}
