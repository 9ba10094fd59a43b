package connection

import (
	"slices"
	"strings"

	"cairn/server/command"
	"cairn/server/executor"
	"cairn/server/tracking"
)

func trackingRows() []command.Spec {
	const flags = command.NoScript | command.Loading | command.Stale
	return []command.Spec{
		{Name: "tracking", Arity: -3, Flags: flags, Run: executor.Bind(clientTracking),
			Usage:   "<ON | OFF> [REDIRECT client-id] [PREFIX prefix ...] [BCAST] [OPTIN] [OPTOUT] [NOLOOP]",
			Summary: "Asks to be told when keys that the client may have cached change."},
		{Name: "caching", Arity: 3, Flags: flags, Run: executor.Bind(clientCaching),
			Usage: "<YES | NO>", Summary: "Says whether the next command's keys are tracked, in OPTIN or OPTOUT mode."},
		{Name: "getredir", Arity: 2, Flags: flags, Run: executor.Bind(clientGetRedirect),
			Summary: "Returns the id of the client that gets this one's invalidations."},
		{Name: "trackinginfo", Arity: 2, Flags: flags, Run: executor.Bind(clientTrackingInfo), Summary: "Describes the connection's tracking."},
	}
}

func parseTracking(o *tracking.Options, c *executor.Call, args [][]byte) (err error) {
	for ; len(args) > 0; args = args[1:] {
		switch {
		case command.Is(args[0], "REDIRECT") && len(args) > 1:
			if args = args[1:]; o.Redirect != 0 {
				return command.Error("ERR A client can only redirect to a single other client")
			}
			if o.Redirect, err = command.ParseInt(args[0]); err != nil {
				return err
			}
			if c.Executor.Sessions.Find(o.Redirect) == nil {
				return command.Error("ERR The client ID you want redirect to does not exist")
			}
		case command.Is(args[0], "PREFIX") && len(args) > 1:
			args = args[1:]
			o.Prefixes = append(o.Prefixes, string(args[0]))
		case command.Is(args[0], "BCAST"):
			o.Broadcast = true
		case command.Is(args[0], "OPTIN"):
			o.OptIn = true
		case command.Is(args[0], "OPTOUT"):
			o.OptOut = true
		case command.Is(args[0], "NOLOOP"):
			o.NoLoop = true
		default:
			return command.ErrSyntax
		}
	}
	return nil
}

// checkTracking holds the options to each other and to those so far, which are nil if tracking is off.
func checkTracking(o, old *tracking.Options) error {
	const switching = "before disabling tracking for this client, and then re-enabling it with a different mode."
	switch {
	case !o.Broadcast && len(o.Prefixes) > 0:
		return command.Error("ERR PREFIX option requires BCAST mode to be enabled")
	case old != nil && old.Broadcast != o.Broadcast:
		return command.Error("ERR You can't switch BCAST mode on/off " + switching)
	case o.Broadcast && (o.OptIn || o.OptOut):
		return command.Error("ERR OPTIN and OPTOUT are not compatible with BCAST")
	case o.OptIn && o.OptOut:
		return command.Error("ERR You can't specify both OPTIN mode and OPTOUT mode")
	case old != nil && (o.OptIn && old.OptOut || o.OptOut && old.OptIn):
		return command.Error("ERR You can't switch OPTIN/OPTOUT mode " + switching)
	}
	for i, prefix := range o.Prefixes {
		if old != nil {
			if err := checkOverlap(prefix, "an existing", old.Prefixes); err != nil {
				return err
			}
		}
		if err := checkOverlap(prefix, "another provided", o.Prefixes[i+1:]); err != nil {
			return err
		}
	}
	return nil
}

func checkOverlap(prefix, which string, others []string) error {
	for _, other := range others {
		if strings.HasPrefix(prefix, other) || strings.HasPrefix(other, prefix) {
			return command.Errorf("ERR Prefix '%s' overlaps with %s prefix '%s'. Prefixes for a single client must not overlap.",
				command.QuoteArg([]byte(prefix), len(prefix)), which, command.QuoteArg([]byte(other), len(other)))
		}
	}
	return nil
}

func clientTracking(c *executor.Call) error {
	options, table := &tracking.Options{}, &c.Executor.Tracking
	if err := parseTracking(options, c, c.Args[3:]); err != nil {
		return err
	}
	switch old := c.Session.Tracker.Options(); {
	case command.Is(c.Args[2], "ON"):
		if err := checkTracking(options, old); err != nil {
			return err
		}
		if options.Broadcast && len(options.Prefixes) == 0 {
			options.Prefixes = []string{""}
		}
		if old != nil {
			options.Prefixes = append(options.Prefixes, old.Prefixes...)
		}
		slices.Sort(options.Prefixes)
		options.Prefixes = slices.Compact(options.Prefixes)
		table.Enable(&c.Session.Tracker, c.Session.ID, c.Session, options)
	case command.Is(c.Args[2], "OFF"):
		table.Disable(&c.Session.Tracker)
	default:
		return command.ErrSyntax
	}
	c.Out.OK()
	return nil
}

func clientCaching(c *executor.Call) error {
	tracker := &c.Session.Tracker
	switch options, yes := tracker.Options(), command.Is(c.Args[2], "YES"); {
	case options == nil:
		return command.Error("ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT mode enabled")
	case !yes && !command.Is(c.Args[2], "NO"):
		return command.ErrSyntax
	case yes && !options.OptIn:
		return command.Error("ERR CLIENT CACHING YES is only valid when tracking is enabled in OPTIN mode.")
	case !yes && !options.OptOut:
		return command.Error("ERR CLIENT CACHING NO is only valid when tracking is enabled in OPTOUT mode.")
	}
	tracker.GiveCaching()
	c.Out.OK()
	return nil
}

func clientGetRedirect(c *executor.Call) error {
	c.Out.Int64(c.Session.Tracker.Redirect())
	return nil
}

func clientTrackingInfo(c *executor.Call) error {
	tracker := &c.Session.Tracker
	flags, prefixes := []string{"off"}, []string(nil)
	if o := tracker.Options(); o != nil {
		flags, prefixes = []string{"on"}, o.Prefixes
		given := tracker.CachingGiven()
		for _, flag := range []struct {
			name string
			set  bool
		}{
			{"bcast", o.Broadcast}, {"optin", o.OptIn}, {"caching-yes", o.OptIn && given}, {"optout", o.OptOut},
			{"caching-no", o.OptOut && given}, {"noloop", o.NoLoop}, {"broken_redirect", tracker.RedirectBroken()},
		} {
			if flag.set {
				flags = append(flags, flag.name)
			}
		}
	}
	c.Out.Map(3)
	c.Out.BulkString("flags")
	c.Out.Set(len(flags))
	c.Out.BulkStrings(flags...)
	c.Out.IntField("redirect", c.Session.Tracker.Redirect())
	c.Out.BulkString("prefixes")
	c.Out.Strings(prefixes...)
	return nil
}
